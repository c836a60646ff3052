// The poller process. This thread watches the streams and never calls a driver, so it can always end the process.
import { Socket } from 'node:net';
import { lacksDriver } from '../../backends/backend.ts';
import { messageOf, type Problem, problem } from '../../model/problems.ts';
import { HEARTBEAT_MILLIS, type PollerConfig, STREAM_FD } from '../protocol/messages.ts';
import { removeQuietly } from '../protocol/socket-file.ts';
import { Clients } from './clients.ts';
import { Driver } from './driver.ts';
import { type Listening, listen } from './listen.ts';

const config: PollerConfig = JSON.parse(process.argv[2] ?? '');
let listening: Listening | undefined;
let driver: Driver | undefined;
let ending = false;

async function end(cause?: Problem): Promise<void> {
  if (ending) return;
  ending = true;
  listening?.withdraw();
  if (cause) clients.broadcast({ type: 'fatal', problem: cause });
  await driver?.stop();
  // An orderly exit would wait for ever on a thread that is stuck in the driver.
  process.kill(process.pid, 'SIGKILL');
}

const clients = new Clients(config.token, {
  onPlan: (plan, intervalMillis) => driver?.setPlan(plan, intervalMillis),
  onHello({ vendors }) {
    // A trial asks for its card by its place among those of the poller that started it.
    if (!driver || ending || config.onlyIndex !== undefined || !lacksDriver(config.vendors, vendors)) return;
    config.vendors = undefined;
    void driver.stop();
    clients.forgetCards();
    openDrivers();
  },
  onUseless: end,
  onEmpty: () => void end(),
});

function openDrivers(): void {
  driver = new Driver(config, {
    onCards: (cards, drivers) => clients.setCards(cards, drivers),
    // Claims that are waiting on the streams must be read first, or they would count as late.
    onReadings: (json) => setImmediate(() => clients.tick(json)),
    onProcesses: (lists) => clients.sendProcesses(lists),
    onFatal: end,
    onWaiting: (warning) => clients.explainWait(warning),
    wantedSources: () => clients.wantedSources,
  });
}

async function start(): Promise<void> {
  const { socketPath, lockPath, hostSocketMode } = config;
  let failure: Problem | undefined;
  if (socketPath) {
    try {
      // One that connected as the last client left starts another poller, unless this one has welcomed it.
      listening = await listen(socketPath, hostSocketMode ?? 0o600, (socket) =>
        ending ? socket.destroy() : clients.add(socket),
      );
    } catch (error) {
      failure = problem('socket_unavailable', `The poller cannot listen at ${socketPath} (${messageOf(error)})`);
    }
    if (lockPath) removeQuietly(lockPath);
    // Another poller got there first, and the starter will find it.
    if (!listening && !failure) return end();
  }
  const starter = new Socket({ fd: STREAM_FD, allowHalfOpen: true });
  clients.add(starter);
  if (failure) return end(failure);
  if (hostSocketMode !== undefined) starter.on('end', end).on('close', () => end());

  openDrivers();
  setInterval(() => {
    driver?.watch();
    setImmediate(() => clients.heartbeat());
    if (listening && !listening.reachable()) void end();
  }, HEARTBEAT_MILLIS);
}

// A signal to the whole group or unit must leave the poller there to measure the applications' last spans.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => {});
process.on('uncaughtException', (error) => end(problem('internal_error', `The poller failed: ${messageOf(error)}`)));
void start();
