import { servedUrl, startCli } from './cli.ts';
import type { Host } from './host.ts';

/** Starts `otel-gpu serve`, and gives what a monitor would ask it. */
export async function startServing(host: Host) {
  const url = await servedUrl(startCli(host, ['serve', '--port', '0']));
  const get = async (route: string) => (await fetch(url + route)).text();
  return {
    get,
    health: async () => JSON.parse(await get('/healthz')),
    /** Each device's present `hw.status`, by one of its labels. */
    async states(label = 'hw_name') {
      const lines = (await get('/metrics')).match(/^hw_status\{.*\} 1$/gm) ?? [];
      const of = (line: string, name: string) => new RegExp(`${name}="(.*?)"`).exec(line)[1];
      return Object.fromEntries(lines.map((line) => [of(line, label), of(line, 'hw_state')]));
    },
  };
}
