import { join } from 'node:path';
import { KIT_URL } from '../support/app.ts';
import { expect, test, until } from '../support/index.ts';
import { shareOf } from '../support/truth.ts';
import { FIXTURES, installed } from './support/install.ts';
import { tool } from './support/tools.ts';

const installation = installed(
  ['@opentelemetry/api@1.9.1', '@opentelemetry/sdk-node@0.223.3', 'piscina@5.4.0'],
  join(FIXTURES, 'pool'),
);

/** The two ways of docs/frameworks.md. */
const POOLS = [
  { major: 20, worker: 'worker.mjs', options: { atomics: 'async', minThreads: 2, maxThreads: 2 } },
  { major: 24, worker: 'worker.mjs', options: { atomics: 'async', minThreads: 2, maxThreads: 2 } },
  { major: 22, worker: 'flushing-worker.mjs', options: { minThreads: 1, maxThreads: 2 } },
];

test.concurrent.for(POOLS)(
  "in a Piscina pool of $worker on Node $major, every job's span arrives with its share",
  async ({ major, worker, options }, { host, skip }) => {
    const app = host.startFile(join(FIXTURES, 'under.mjs'), {
      cwd: installation.folder,
      args: [tool(`node${major}/bin/node`, 'nodes', skip), 'main.mjs', worker, JSON.stringify(options)],
      env: { KIT_URL, OTEL_BSP_SCHEDULE_DELAY: '500' },
    });
    const jobs = await until(() => host.receiver.spans.length === 6 && host.receiver.spans, 40_000);
    app.tell('arrived');
    await app.finished();

    for (const job of jobs) {
      const share = shareOf(job, jobs, (interval) => host.trueJoules(interval));
      expect(job.gpu['gpu.energy.joules']).toBeWithin(0.1, share);
    }
  },
);
