import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { ROOT } from './build-stand-in.ts';

/** NodeSDK loads these whether or not they are used, and they are most of its size. */
const SELDOM_USED = /^@opentelemetry\/(configuration|.*grpc.*|exporter-(prometheus|zipkin))$|^@grpc\//;

const loadedOnUse: Plugin = {
  name: 'loaded-on-use',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: SELDOM_USED }, ({ path, namespace }) =>
      namespace === 'lazy' ? { path, external: true } : { path, namespace: 'lazy' },
    );
    onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: `module.exports = new Proxy({}, { get: (_, name) => require('${path}')[name] });`,
    }));
  },
};

/** The real SDK as one file loads in a tenth of the time, and a run starts it in over a hundred apps. */
export default async function setup() {
  const outfile = join(ROOT, '.cache/sdk.cjs');
  await build({
    entryPoints: [join(ROOT, 'test/support/app/sdk.cjs')],
    outfile,
    bundle: true,
    platform: 'node',
    external: ['@opentelemetry/api'],
    plugins: [loadedOnUse],
    logLevel: 'error',
  });
  process.env.TEST_APP_SDK = outfile;
}
