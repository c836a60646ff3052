import { type Engine, gapMillisFor } from '../engine/engine.ts';
import type { Processes } from '../engine/processes.ts';
import { now } from '../model/clock.ts';
import { activitySourceOf, memoryActivityOf, smActivityOf, wattsOf } from '../model/sensor-choice.ts';
import type { Settings } from '../otel/settings.ts';
import { DEFAULT_POLL_MILLIS } from '../poller/protocol/messages.ts';
import { LIVE_MILLIS, type Live, type LiveGpu, type LiveSample } from '../report/live.ts';
import { withFlags } from './gpus.ts';

/** Remembers the last minutes of readings for the live page and `top`. */
export class LiveFeed {
  readonly #engine: Engine;
  readonly #processes: Processes;
  readonly #settings: Settings;
  /** The page asks for what follows its last sample, so times must not step back with the wall clock. */
  readonly #epoch = Date.now() - now();
  readonly #samples = new Map<string, LiveSample[]>();

  constructor(engine: Engine, processes: Processes, settings: Settings) {
    this.#engine = engine;
    this.#processes = processes;
    this.#settings = settings;
    engine.onReading((reading) => {
      const { uuid, time } = reading;
      const samples = this.#samples.get(uuid) ?? [];
      this.#samples.set(uuid, samples);
      samples.push({
        time: Math.round(this.#epoch + time),
        watts: wattsOf(reading),
        smUtilization: smActivityOf(reading),
        memoryUtilization: memoryActivityOf(reading),
      });
      while ((samples[0]?.time ?? Infinity) < this.#epoch + time - LIVE_MILLIS) samples.shift();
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
      dormant: latest?.dormant,
      ...this.#processesOf(uuid),
      readAt: this.#samples.get(uuid)?.at(-1)?.time,
      samples: this.#samples.get(uuid)?.filter((sample) => sample.time > time) ?? [],
    }));
    return {
      state,
      reason: reason && withFlags(reason),
      warnings: warnings.map(withFlags),
      simulated: this.#settings.simulate,
      time: Math.round(this.#epoch + now()),
      gapMillis: gapMillisFor(this.#settings.pollIntervalMillis ?? DEFAULT_POLL_MILLIS),
      gpus: gpus.sort((a, b) => a.index - b.index),
    };
  }

  #processesOf(uuid: string): Pick<LiveGpu, 'processes' | 'omittedProcesses'> {
    const { processes, omitted } = this.#processes.of(uuid) ?? {};
    return { processes: processes?.map(({ since, startedAt, joules, ...shown }) => shown), omittedProcesses: omitted };
  }
}
