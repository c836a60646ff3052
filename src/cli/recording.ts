import type { Engine } from '../engine/engine.ts';
import { now } from '../model/clock.ts';
import type { Settings } from '../otel/settings.ts';
import { DEFAULT_POLL_MILLIS } from '../poller/protocol/messages.ts';
import { type Header, RECORDING_FORMAT, RECORDING_VERSION } from '../recording/format.ts';

export function headerFor(
  { simulate, pollIntervalMillis = DEFAULT_POLL_MILLIS }: Settings,
  about: Pick<Header, 'command' | 'label' | 'parameters'>,
): Header {
  const started = { startedAt: new Date().toISOString(), time: now() };
  return {
    format: RECORDING_FORMAT,
    version: RECORDING_VERSION,
    ...started,
    ...about,
    simulated: simulate,
    pollIntervalMillis,
  };
}

export function readingsUpToNow(engine: Engine): Promise<void> {
  return new Promise((resolve) => engine.afterReadings(resolve));
}
