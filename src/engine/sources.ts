import { type BackendOptions, backendOptionsOf } from '../backends/backend.ts';
import { type Clock, systemClock } from '../model/clock.ts';
import type { PollerChoice } from '../poller/client/poller-choice.ts';
import { RejoiningSource } from '../poller/client/rejoining.ts';
import type { Source, SourceListener } from '../poller/client/source.ts';
import type { Interest } from '../poller/protocol/messages.ts';
import { Simulation } from './simulation.ts';

/** All that an engine has from outside. A test gives it virtual time and scripted GPUs. */
export interface Surroundings {
  clock: Clock;
  createSource(interest: Interest, listener: SourceListener): Source;
}

export function realSurroundings(options: { simulate: boolean } & BackendOptions, poller: PollerChoice): Surroundings {
  return {
    clock: systemClock,
    createSource: (interest, listener) =>
      options.simulate
        ? new Simulation(interest, listener, systemClock)
        : new RejoiningSource({ poller, backend: backendOptionsOf(options), interest }, listener),
  };
}
