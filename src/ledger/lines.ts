import type { Phase, Prefill, Terms } from './terms.ts';

interface Line<T> {
  server: string;
  /** Those whose prompts have not been read, in order of arrival. It is the turn of the first. */
  places: Set<Place<T>>;
  turn: Place<T> | undefined;
  turnAt: number;
}

interface Place<T> {
  member: T;
  server: string;
  prefill: Prefill;
  phase: Phase;
}

/**
 * Gives calls their turns to have their prompts read. In order of arrival at a server, a turn starts when the one
 * before it ends, and lasts until the first token of that call or of a later one, or for its predicted length.
 */
export class Lines<T> {
  readonly #lines = new Map<string, Line<T>>();
  readonly #places = new Map<T, Place<T>>();
  readonly #onPhase: (member: T, phase: Phase) => void;
  #due: number | undefined = Infinity;

  /** `onPhase` hears of the members whose phase is changed by time or by others. */
  constructor(onPhase: (member: T, phase: Phase) => void) {
    this.#onPhase = onPhase;
  }

  /** When a turn next runs out. Call `advance` then. */
  get due(): number {
    if (this.#due === undefined) {
      this.#due = Infinity;
      for (const line of this.#lines.values()) this.#due = Math.min(this.#due, endOfTurn(line));
    }
    return this.#due;
  }

  advance(time: number): void {
    for (const line of this.#lines.values()) if (endOfTurn(line) <= time) this.#proceed(line, time);
  }

  /** Returns the member's phase after the move, if it has a prefill. It keeps its place while that has the same id. */
  move(member: T, time: number, terms: Terms | undefined): Phase | undefined {
    const { server, prefill } = terms ?? {};
    let place = this.#places.get(member);
    if (place && (place.server !== server || place.prefill.id !== prefill?.id)) {
      this.#leave(place, time, place.server === server && !prefill);
      place = undefined;
    }
    if (server === undefined || !prefill) return undefined;
    if (!place) {
      place = { member, server, prefill, phase: 'waiting' };
      this.#places.set(member, place);
      const line = this.#lines.get(server) ?? { server, places: new Set(), turn: undefined, turnAt: time };
      this.#lines.set(server, line);
      line.places.add(place);
    }
    place.prefill = prefill;
    const line = this.#lines.get(server);
    if (line) this.#proceed(line, time, place);
    return place.phase;
  }

  #leave(place: Place<T>, time: number, answered: boolean): void {
    this.#places.delete(place.member);
    const line = this.#lines.get(place.server);
    if (!line?.places.has(place)) return;
    for (const earlier of answered ? line.places : []) {
      if (earlier === place) break;
      line.places.delete(earlier);
      this.#enter(earlier, 'decode');
    }
    line.places.delete(place);
    this.#proceed(line, time);
  }

  /** Ends the turns that are over, and starts the next. Whoever is moving `mover` learns its phase without being told. */
  #proceed(line: Line<T>, time: number, mover?: Place<T>): void {
    if (line.turn && !line.places.has(line.turn)) line.turn = undefined;
    this.#due = undefined;
    for (;;) {
      if (!line.turn) [line.turn, line.turnAt] = [line.places.values().next().value, time];
      const { turn, turnAt } = line;
      if (!turn) break;
      const reading = time < turnAt + turn.prefill.millis;
      this.#enter(turn, reading ? 'prefill' : 'decode', mover);
      // A stream that has no token yet shows that the server has not got past it.
      if (reading || turn.prefill.streams) return;
      line.places.delete(turn);
      line.turn = undefined;
    }
    this.#lines.delete(line.server);
  }

  #enter(place: Place<T>, phase: Phase, mover?: Place<T>): void {
    if (place.phase === phase) return;
    place.phase = phase;
    if (place !== mover) this.#onPhase(place.member, phase);
  }
}

function endOfTurn<T>({ turn, turnAt }: Line<T>): number {
  return turn?.phase === 'prefill' ? turnAt + turn.prefill.millis : Infinity;
}
