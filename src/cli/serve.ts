import { once } from 'node:events';
import { accessSync, constants, existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { PARSERS } from '../options/settings.ts';
import type { PollerChoice } from '../poller/client/poller-choice.ts';
import { socketIdentity } from '../poller/protocol/socket-file.ts';
import { answers } from '../poller/server/listen.ts';
import type { GpuFlags } from './arguments.ts';
import { causeOf, Failure, say } from './failure.ts';
import { createHostEngine } from './gpus.ts';
import { LiveFeed } from './live-feed.ts';
import { startExports } from './serve/exports.ts';
import { routes } from './serve/routes.ts';
import { playScriptedLoad } from './serve/scripted-load.ts';

interface ServeFlags extends GpuFlags {
  port: number;
  host: string;
  socket?: string;
  socketMode: number;
}

async function hostPoller(socket: string, socketMode: number): Promise<PollerChoice> {
  const socketPath = String(PARSERS.socketPath(socket, '--socket'));
  try {
    mkdirSync(dirname(socketPath), { recursive: true });
    accessSync(dirname(socketPath), constants.W_OK);
  } catch (error) {
    throw new Failure(`cannot make the socket ${socketPath}: ${causeOf(error)}`);
  }
  if (existsSync(socketPath) && !socketIdentity(socketPath))
    throw new Failure(`${socketPath} exists and is not a socket`);
  if (await answers(socketPath)) throw new Failure(`another process is already listening at ${socketPath}`);
  return { role: 'host', socketPath, socketMode };
}

export async function serve(flags: ServeFlags): Promise<void> {
  // Node.js takes an empty host, as from an unset variable, for every address.
  if (flags.host.trim() === '') throw new Failure('--host is empty; give an address, such as 127.0.0.1');
  const poller = flags.socket === undefined ? undefined : await hostPoller(flags.socket, flags.socketMode);
  const { engine, processes, settings } = createHostEngine(flags, ({ message }) => say(message), poller);
  if (poller && settings.simulate)
    throw new Failure('a simulated GPU is never shared: drop --socket, and set simulate in the application');

  const metrics = startExports(engine, processes, settings);
  const server = createServer(routes(engine, metrics.prometheus, new LiveFeed(engine, processes, settings)));
  await once(server.listen(flags.port, flags.host), 'listening').catch((error) => {
    throw new Failure(`cannot listen on ${flags.host}:${flags.port}: ${causeOf(error)}`);
  });
  const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  engine.start();
  if (settings.simulate) playScriptedLoad(engine);
  await Promise.race([engine.ready(), stopped]);
  const { address, family, port } = server.address() as AddressInfo;
  const url = `http://${family === 'IPv6' ? `[${address}]` : address}:${port}/`;
  say(
    `serving ${settings.simulate ? 'a SIMULATED GPU ' : ''}at ${url}${metrics.byOtlp ? ' and exporting by OTLP' : ''}`,
  );

  await stopped;
  server.close().closeAllConnections();
  await metrics.shutdown();
  await engine.stop();
}
