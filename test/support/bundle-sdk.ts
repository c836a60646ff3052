import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from './build-stand-in.ts';

/** The real NodeSDK as one file loads in under half the time, and a run starts it in over a hundred apps. */
export default async function setup() {
  const outfile = join(ROOT, '.cache/sdk-node.cjs');
  await build({
    stdin: { contents: "module.exports = require('@opentelemetry/sdk-node');", resolveDir: ROOT },
    outfile,
    bundle: true,
    platform: 'node',
    external: ['@opentelemetry/api'],
    logLevel: 'error',
  });
  process.env.TEST_APP_SDK = outfile;
}
