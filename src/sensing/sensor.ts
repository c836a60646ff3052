import { roundTo } from '../model/numbers.ts';
import {
  SENSORS,
  type SensorName,
  type SensorSpec,
  type Sensors,
  spacedMillis,
  type ValueSpec,
} from '../model/sensors.ts';
import { Stillness } from './stillness.ts';

/** A sensor that fails or gives nonsense for less than this has only had a glitch. */
export const GLITCH_MILLIS = 600;

/** What the sensors of one GPU share. */
export interface Context {
  /** The card's. */
  index: number;
  sensors: Sensors;
  now(): number;
  /** The process's CPU time, while it is wanted. */
  cpuMillis: (() => number) | undefined;
  limitWatts: number;
}

/** Whether reads are spaced out by their cost, and if so how far. */
export type Spacing = 'none' | 'claimed' | 'resting';

/** One row of the table of sensors, on one GPU: when it is due, what it costs, and whether it can be true. */
export class Sensor<Name extends SensorName = SensorName> {
  readonly name: Name;
  readonly spec: SensorSpec;
  readonly stillness: Stillness;
  /** When the latest read began and returned. */
  askedAt = -Infinity;
  answeredAt = -Infinity;
  cpuMillis: number | undefined;
  readonly #context: Context;
  readonly #ranged: [key: string, ValueSpec][];
  /** Of the last three reads. The least counts, since any of them may have lost the CPU. */
  readonly #costs = [0, 0, 0];
  #reads = 0;
  /** The values that were last out of their range, and since when. */
  readonly #wildSince = new Map<ValueSpec, number>();

  constructor(name: Name, context: Context) {
    this.name = name;
    this.spec = SENSORS[name];
    this.stillness = new Stillness(this.spec.follows);
    this.#context = context;
    this.#ranged = Object.entries(this.spec.values).filter(([, { range }]) => range);
  }

  get title(): string {
    return (this.spec.samples ?? Object.values(this.spec.values).find(({ name }) => name))?.name ?? this.name;
  }

  get callMillis(): number {
    return roundTo(this.answeredAt - this.askedAt, 1000);
  }

  /** The names of the values that have been out of range for longer than a glitch. */
  get wild(): string[] {
    if (this.#wildSince.size === 0) return [];
    return [...this.#wildSince].flatMap(([{ name }, since]) =>
      this.askedAt - since > GLITCH_MILLIS ? (name ?? this.title) : [],
    );
  }

  isDue(time: number, spacing: Spacing): boolean {
    if (time - this.answeredAt < this.spec.everyMillis.least) return false;
    if (spacing === 'none') return true;
    const millis = spacedMillis(this.spec, Math.min(...this.#costs), spacing === 'resting');
    // Polls do not fall exactly when a read is due. The rare, dear reads of different cards are kept out of step.
    return time - this.askedAt >= (millis > 1000 ? 0.95 + 0.035 * (this.#context.index % 8) : 0.95) * millis;
  }

  /** Calls the getter, and leaves out any value that cannot be true. */
  read(): ReturnType<NonNullable<Sensors[Name]>> | undefined {
    const context = this.#context;
    const cpuBefore = context.cpuMillis?.();
    this.askedAt = context.now();
    let answer: unknown = context.sensors[this.name]?.();
    this.answeredAt = context.now();
    if (context.cpuMillis && cpuBefore !== undefined) this.cpuMillis = roundTo(context.cpuMillis() - cpuBefore, 1000);
    this.#costs[this.#reads++ % this.#costs.length] = this.answeredAt - this.askedAt;
    for (const [key, spec] of this.#ranged) {
      const value = typeof answer === 'object' ? Reflect.get(answer ?? {}, key) : answer;
      if (value === undefined || this.admits(value, spec)) continue;
      answer = typeof answer === 'object' ? { ...answer, [key]: undefined } : undefined;
    }
    return answer as ReturnType<NonNullable<Sensors[Name]>> | undefined;
  }

  admits(value: number, spec: ValueSpec): boolean {
    const range = spec.range?.(this.#context.limitWatts);
    if (!range || (value >= range[0] && value <= range[1])) {
      if (this.#wildSince.size > 0) this.#wildSince.delete(spec);
      return true;
    }
    if (!this.#wildSince.has(spec)) this.#wildSince.set(spec, this.askedAt);
    return false;
  }
}
