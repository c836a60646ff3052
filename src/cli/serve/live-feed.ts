import type { Engine } from '../../engine/engine.ts';
import { now } from '../../model/clock.ts';
import { activitySourceOf, memoryActivityOf, smActivityOf, wattsOf } from '../../model/sensor-choice.ts';
import { LIVE_MILLIS, type Live, type LiveSample } from '../../report/live.ts';

/** Remembers the last minutes of readings for the live page. */
export class LiveFeed {
  readonly #engine: Engine;
  readonly #simulated: boolean;
  readonly #samples = new Map<string, LiveSample[]>();

  constructor(engine: Engine, simulated: boolean) {
    this.#engine = engine;
    this.#simulated = simulated;
    // The page asks for what follows its last sample, so times must not step back with the wall clock.
    const epoch = Date.now() - now();
    engine.onReading((reading) => {
      const { uuid, time } = reading;
      const samples = this.#samples.get(uuid) ?? [];
      this.#samples.set(uuid, samples);
      samples.push({
        time: Math.round(epoch + time),
        watts: wattsOf(reading),
        smUtilization: smActivityOf(reading),
        memoryUtilization: memoryActivityOf(reading),
      });
      while ((samples[0]?.time ?? Infinity) < epoch + time - LIVE_MILLIS) samples.shift();
    });
  }

  since(time: number): Live {
    const { state, reason, warnings } = this.#engine.status();
    const gpus = this.#engine.gpus().map(({ device: { index, uuid, name }, latest, claims, readable }) => ({
      index,
      uuid,
      name,
      up: readable,
      claims,
      activitySource: latest && activitySourceOf(latest),
      celsius: latest?.temperatureCelsius,
      memoryUsedBytes: latest?.memoryUsedBytes,
      memoryTotalBytes: latest?.memoryTotalBytes,
      powerLimitWatts: latest?.powerLimitWatts,
      throttleReasons: latest?.throttleReasons ?? [],
      samples: this.#samples.get(uuid)?.filter((sample) => sample.time > time) ?? [],
    }));
    return { state, reason, warnings, simulated: this.#simulated, gpus: gpus.sort((a, b) => a.index - b.index) };
  }
}
