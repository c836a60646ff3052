import { fileURLToPath } from 'node:url';
import { defineConfig, type UserConfig } from 'tsdown';
import { licenceNotices } from './scripts/licence-notices.ts';
import { pageBuilds } from './scripts/page-builds.ts';

const CONVENTIONS = '@opentelemetry/semantic-conventions';

const common: UserConfig = {
  platform: 'node',
  target: 'node20',
  fixedExtension: true,
  hash: false,
  clean: false,
  checks: { pluginTimings: false },
};

/** A file that the package loads or runs by its path, with all that it needs inside. */
function standalone(name: string, entry: string, more: UserConfig = {}): UserConfig {
  return {
    ...common,
    entry: { [name]: entry },
    format: 'cjs',
    dts: false,
    deps: { onlyBundle: false },
    // Only the ES module builds of the OpenTelemetry packages can be tree-shaken.
    inputOptions: {
      resolve: { mainFields: ['module', 'main'], conditionNames: ['module', 'import', 'node', 'default'] },
    },
    // Its CommonJS build, which the Prometheus exporter would bring in, does not survive being bundled again.
    alias: { [CONVENTIONS]: fileURLToPath(import.meta.resolve(CONVENTIONS)) },
    outputOptions: { codeSplitting: false },
    plugins: [licenceNotices(name)],
    ...more,
  };
}

/** The command and its preload, none of which an application loads. */
function command(name: string, entry: string, codeSplitting: boolean, threads = {}): UserConfig {
  const outputOptions = { codeSplitting, chunkFileNames: 'part-[name].mjs' };
  return standalone(name, entry, {
    entry: { [name]: entry, ...threads },
    outDir: 'dist/cli',
    format: 'esm',
    outputOptions,
  });
}

export default defineConfig([
  {
    ...common,
    entry: ['src/index.ts', 'src/register.ts'],
    format: ['esm', 'cjs'],
    dts: true,
    deps: { onlyBundle: [] },
  },
  standalone('poller', 'src/poller/server/main.ts'),
  standalone('poller-thread', 'src/poller/server/thread.ts'),
  standalone('otlp', 'src/otel/export/otlp-pipeline.ts', { minify: true }),
  command('otel-gpu', 'src/cli/main.ts', true, { 'report-thread': 'src/cli/report/thread.ts' }),
  command('preload', 'src/cli/preload/main.ts', false),
  ...pageBuilds,
]);
