import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../engine/engine.ts';
import type { Processes } from '../engine/processes.ts';
import { now } from '../model/clock.ts';
import { PARSERS } from '../options/settings.ts';
import { choosePoller } from '../poller/client/poller-choice.ts';
import type { GpuFlags } from './arguments.ts';
import { Failure } from './failure.ts';
import { createHostEngine } from './gpus.ts';
import { LiveFeed } from './live-feed.ts';
import { playScriptedLoad } from './serve/scripted-load.ts';
import { frame } from './top/frame.ts';
import { screenOf, showUntilQuit } from './top/terminal.ts';

interface TopFlags extends GpuFlags {
  once?: boolean;
  socket?: string;
}

/** The poller of release 0.1.0 lists no processes, however long it is waited for. */
const PROCESS_WAIT_MILLIS = 3000;

/** A process's figures are those between two lists. */
async function processesSettled(engine: Engine, processes: Processes): Promise<void> {
  const waiting = (): boolean =>
    engine
      .gpus()
      .some(
        ({ device, readable, latest }) =>
          readable && !latest?.dormant && !device.migEnabled && !processes.of(device.uuid)?.settled,
      );
  for (const until = now() + PROCESS_WAIT_MILLIS; waiting() && now() < until; ) await sleep(50);
}

export async function top(flags: TopFlags): Promise<void> {
  const poller =
    flags.socket === undefined ? undefined : choosePoller({ socketPath: PARSERS.socketPath(flags.socket, '--socket') });
  const { engine, processes, settings } = createHostEngine(flags, () => {}, poller);
  const feed = new LiveFeed(engine, processes, settings);
  const title = (): string => `otel-gpu top  ${hostname()}  ${new Date().toTimeString().slice(0, 8)}`;
  engine.start();
  if (settings.simulate) playScriptedLoad(engine);
  try {
    if (!flags.once && process.stdout.isTTY && process.env.TERM !== 'dumb') {
      await showUntilQuit((screen) => frame(feed.since(0), [title(), 'last minute; q quits'], screen));
      return;
    }
    await engine.ready();
    await processesSettled(engine, processes);
    const live = feed.since(0);
    if (live.reason) throw new Failure(live.reason.message);
    const lines = frame(live, [title(), ''], { ...screenOf(), rows: Infinity });
    process.stdout.write(`${lines.map((line) => line.trimEnd()).join('\n')}\n`);
  } finally {
    await engine.stop();
  }
}
