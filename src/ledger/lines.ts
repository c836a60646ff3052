import type { Phase, Prefill, Terms } from './terms.ts';

/** Prompts whose weights differ by less than this share are alike. */
const ALIKE = 0.05;
/** A server reads prompts of about this much weight, some 8,000 tokens, in one step at most. */
const STEP_WEIGHT = 300;

interface Place<T> {
  member: T;
  server: string;
  prefill: Prefill;
  phase: Phase;
  /** Its number in order of arrival, which a second turn does not change. */
  arrival: number;
}

interface Turn<T> {
  place: Place<T>;
  start: number;
  /** It is like the call before it. */
  follows: boolean;
  /** The weight of the streams just before it that passed their turns on with no token yet. */
  passed: number;
}

/** The calls whose prompts one server has yet to read. */
interface Line<T> {
  server: string;
  turn: Turn<T> | undefined;
  /** In order of arrival. */
  waiting: Set<Place<T>>;
  /** When the turn runs out. */
  due: number;
}

/**
 * Gives calls their turns to have their prompts read. In order of arrival at a server, a turn starts when the one
 * before it ends, and lasts until the first token of that call or a later one, or for its predicted length.
 *
 * A stream with no token yet shows that the server has not got past it, so the line waits for that. But a server may
 * read several prompts in one step and answer them all at once, so like calls in a row each get the predicted length.
 */
export class Lines<T> {
  readonly #lines = new Map<string, Line<T>>();
  readonly #places = new Map<T, Place<T>>();
  readonly #onPhase: (member: T, phase: Phase) => void;
  #due: number | undefined = Infinity;
  #arrivals = 0;

  /** `onPhase` hears of the members whose phase is changed by time or by others. */
  constructor(onPhase: (member: T, phase: Phase) => void) {
    this.#onPhase = onPhase;
  }

  /** When a turn next runs out. Call `advance` then. */
  get due(): number {
    if (this.#due === undefined) {
      this.#due = Infinity;
      for (const { due } of this.#lines.values()) this.#due = Math.min(this.#due, due);
    }
    return this.#due;
  }

  advance(time: number): void {
    for (const line of this.#lines.values()) if (line.due <= time) this.#proceed(line, time);
  }

  /** Returns the member's phase after the move, if it has a prefill. It keeps its place while that has the same id. */
  move(member: T, time: number, terms: Terms | undefined): Phase | undefined {
    const [server, prefill] = [terms?.server, terms?.prefill];
    let place = this.#places.get(member);
    if (place && (place.server !== server || place.prefill.id !== prefill?.id)) {
      this.#leave(place, time, place.server === server && !prefill);
      place = undefined;
    }
    if (server === undefined || !prefill) return undefined;
    const line = this.#lines.get(server) ?? { server, turn: undefined, waiting: new Set(), due: Infinity };
    this.#lines.set(server, line);
    // A call that proves to be a stream only after its turn has had too short a one, and gets another.
    if (!place || (!isIn(line, place) && isStream(prefill) && !isStream(place.prefill))) {
      place = { member, server, prefill, phase: 'waiting', arrival: place?.arrival ?? this.#arrivals++ };
      this.#places.set(member, place);
      line.waiting.add(place);
    }
    place.prefill = prefill;
    this.#proceed(line, time, place);
    return place.phase;
  }

  #leave(place: Place<T>, time: number, answered: boolean): void {
    this.#places.delete(place.member);
    const line = this.#lines.get(place.server);
    if (!line || !isIn(line, place)) return;
    while (answered && line.turn && line.turn.place.arrival < place.arrival) {
      this.#enter(line.turn.place, 'decode');
      passTurn(line, time);
    }
    if (!line.waiting.delete(place)) passTurn(line, time);
    this.#proceed(line, time);
  }

  /** Ends the turns that are over. Whoever is moving `mover` learns its phase without being told. */
  #proceed(line: Line<T>, time: number, mover?: Place<T>): void {
    this.#due = undefined;
    if (!line.turn) passTurn(line, time);
    while (line.turn) {
      const { place, start, follows, passed } = line.turn;
      const { millis, longestMillis = millis, weight } = place.prefill;
      const [next] = line.waiting;
      const leads = next && areAlike(place, next) && passed + weight + next.prefill.weight <= STEP_WEIGHT;
      const alone = !leads && !follows;
      const end = start + (alone ? longestMillis : millis);
      line.due = time < end ? end : Infinity;
      // One that holds others up waits as they do, for a free slot or for its model.
      const holds = isStream(place.prefill) && !leads;
      this.#enter(place, time < end ? 'prefill' : holds && alone && next ? 'waiting' : 'decode', mover);
      if (time < end || holds) return;
      passTurn(line, time, isStream(place.prefill) ? passed + weight : 0);
    }
    this.#lines.delete(line.server);
  }

  #enter(place: Place<T>, phase: Phase, mover?: Place<T>): void {
    if (place.phase === phase) return;
    place.phase = phase;
    if (place !== mover) this.#onPhase(place.member, phase);
  }
}

function passTurn<T>(line: Line<T>, start: number, passed = 0): void {
  const [place] = line.waiting;
  if (place) line.waiting.delete(place);
  line.turn = place && { place, start, passed, follows: line.turn !== undefined && areAlike(line.turn.place, place) };
}

function isStream({ longestMillis }: Prefill): boolean {
  return longestMillis !== undefined;
}

function isIn<T>({ turn, waiting }: Line<T>, place: Place<T>): boolean {
  return turn?.place === place || waiting.has(place);
}

function areAlike<T>(first: Place<T>, second: Place<T>): boolean {
  return Math.abs(second.prefill.weight / first.prefill.weight - 1) < ALIKE;
}
