import { uptime } from 'node:os';
import { now } from '../../model/clock.ts';
import type { RingSamples } from '../../model/sensors.ts';
import { STRUCTS } from './abi.ts';
import type { Caller } from './caller.ts';
import { readValue } from './library.ts';

const { nvmlSample_t: SAMPLE } = STRUCTS;
/** The rings seen so far hold 72 to 120. */
const CAPACITY = 2048;
const buffer = Buffer.alloc(CAPACITY * SAMPLE.size);
const count = Buffer.alloc(4);

/** What the driver's "CPU time" has been seen to mean, each as its lead over the monotonic clock. */
const CLOCKS: readonly (() => number)[] = [() => Date.now() + 0.5 - now(), () => 0, () => uptime() * 1000 - now()];
/** The wall clock is read in whole milliseconds, and a sample must get the same time at every read. */
const STEADY_MILLIS = 2;
const FRESH_MILLIS = 1000;

/** Reads a board's rings of samples, and dates them on the monotonic clock. */
export class Rings {
  readonly #caller: Caller;
  #clock = { read: CLOCKS[0], lead: 0 };

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  /** The whole ring, since asking from a time of the driver's would give nothing once its clock had been set back. */
  read(type: number, perUnit: number): RingSamples | undefined {
    const { out } = this.#caller;
    count.writeUInt32LE(CAPACITY);
    if (!this.#caller.ask('nvmlDeviceGetSamples', type, 0, out, count, buffer)) return undefined;
    const valueType = out.readUInt32LE();
    const samples: RingSamples = [];
    const end = Math.min(CAPACITY, count.readUInt32LE()) * SAMPLE.size;
    for (let at = 0; at < end; at += SAMPLE.size) {
      const micros =
        buffer.readUInt32LE(at + SAMPLE.timeStamp) + buffer.readUInt32LE(at + SAMPLE.timeStamp + 4) * 2 ** 32;
      if (micros > 0)
        samples.push({ time: micros / 1000, value: readValue(buffer, at + SAMPLE.sampleValue, valueType) / perUnit });
    }
    const lead = this.#leadOf(samples);
    for (const sample of samples) sample.time -= lead;
    return samples;
  }

  /** Keeps to a clock while it makes the ring fresh. Otherwise takes the one that makes it freshest. */
  #leadOf(samples: RingSamples): number {
    const time = now();
    const ageBy = (lead: number): number => {
      let age = Infinity;
      let ahead = 0;
      for (const sample of samples) {
        if (sample.time - lead > time + 20) ahead++;
        else age = Math.min(age, time + lead - sample.time);
      }
      return ahead > samples.length / 20 ? Infinity : age;
    };
    const lead = this.#clock.read?.() ?? 0;
    if (Math.abs(lead - this.#clock.lead) > STEADY_MILLIS) this.#clock.lead = lead;
    let least = ageBy(this.#clock.lead);
    if (least < FRESH_MILLIS) return this.#clock.lead;
    for (const read of CLOCKS) {
      const candidate = { read, lead: read() };
      // Time since boot is the monotonic clock too until the first suspend, but is read far less finely.
      if (!(ageBy(candidate.lead) < least - 50)) continue;
      least = ageBy(candidate.lead);
      this.#clock = candidate;
    }
    return this.#clock.lead;
  }
}
