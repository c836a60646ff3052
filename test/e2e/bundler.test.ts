import { type BuildOptions, build } from 'esbuild';
import { expect, test } from '../support/index.ts';

const APP = `
  import { diag } from '@opentelemetry/api';
  import { registerGpuInstrumentation, withGpuSpan } from 'opentelemetry-instrumentation-gpu';
  const logged = [];
  const ignore = () => {};
  diag.setLogger({ warn: (text) => logged.push(text), error: ignore, info: ignore, debug: ignore, verbose: ignore });
  const gpu = registerGpuInstrumentation({ otlp: true });
  gpu.ready().then(async (status) => {
    const value = await withGpuSpan('generate', () => new Promise((resolve) => setTimeout(resolve, 300, 42)));
    await gpu.shutdown();
    console.log(JSON.stringify({ status, value, logged }));
  });`;

async function runBundled(host, options: BuildOptions) {
  const outfile = host.write(options.format === 'esm' ? 'bundle.mjs' : 'bundle.cjs', '');
  const entryPoints = [host.write('entry.mjs', APP)];
  await build({ entryPoints, outfile, bundle: true, platform: 'node', logLevel: 'silent', ...options });
  const app = await host.startFile(outfile).finished();
  expect(app.stderr).toBe('');
  return JSON.parse(app.stdout);
}

test.for(['esm', 'cjs'] as const)(
  'inside an %s bundle, the app runs and is told the remedy',
  async (format, { host }) => {
    const { status, value, logged } = await runBundled(host, { format, external: ['@opentelemetry/api'] });
    const remedy = expect.stringMatching(/external.*serverExternalPackages/);
    expect(status).toMatchObject({ state: 'unavailable', reason: { code: 'poller_missing', message: remedy } });
    expect(logged).toContainEqual(remedy);
    expect(value).toBe(42);
  },
);

test('the remedy works, also with a copy of the API inside the bundle', async ({ host }) => {
  const { status } = await runBundled(host, { format: 'cjs', external: ['opentelemetry-instrumentation-gpu'] });
  expect(status).toMatchObject({ state: 'running', warnings: [] });
  const span = host.receiver.span('generate');
  expect(span.gpu['gpu.energy.joules']).toBeWithin(0.1, host.trueJoules(span));
});
