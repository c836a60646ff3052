import { type Problem, problem, problemOf } from '../../model/problems.ts';
import type { EnergySource } from '../../model/reading.ts';
import { launchPoller } from '../protocol/launch.ts';
import { encode, helloOf, type PollerConfig, type PollerMessage, readMessages } from '../protocol/messages.ts';

const READINGS = 8;
/** The driver is awake by now, since this process holds it open. */
const PATIENCE_MILLIS = 3000;

/**
 * Reads one card from a process of its own. A call that hangs or crashes takes its process with it, and this
 * finds the card to blame without costing the others their readings. Resolves with the fault, if it is that card.
 */
export function tryCard(
  config: PollerConfig,
  index: number,
  sources: readonly EnergySource[],
): Promise<Problem | undefined> {
  return new Promise<Problem | undefined>((resolve) => {
    const { socketPath, lockPath, hostSocketMode, careful, startMillis, ...backendOptions } = config;
    const { child, stream } = launchPoller({ ...backendOptions, onlyIndex: index, patienceMillis: PATIENCE_MILLIS });
    const finish = (fault?: Problem): void => {
      stream.destroy();
      // A thread in an uninterruptible call outlives SIGKILL, and further trials would pile up behind it.
      const lingers = fault && child.pid !== undefined && child.exitCode === null && child.signalCode === null;
      if (lingers) child.once('exit', () => resolve(fault));
      else resolve(fault);
    };
    const crashed = (): void => finish(problem('poller_exited', `Reading GPU ${index} crashes the driver's library`));
    let readings = 0;
    const receive = (message: PollerMessage): void => {
      if (message.type === 'fatal') {
        const hung = message.problem.code === 'driver_hung';
        finish(hung ? problem('driver_hung', `A call about GPU ${index} does not return`) : undefined);
      } else if (message.type === 'inventory' && message.reason) finish();
      else if (message.type === 'tick' && message.readings.length > 0 && ++readings >= READINGS) finish();
    };
    readMessages(stream, 2 ** 20, (message) => receive(message as PollerMessage), crashed);
    stream.on('error', crashed).on('close', crashed);
    stream.write(encode(helloOf({ devices: [index], serverDevices: [], pollIntervalMillis: 50, sources })));
  }).catch((error) => problemOf(error, 'poller_spawn_failed'));
}
