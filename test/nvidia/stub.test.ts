import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { beforeEach } from 'vitest';
import { FUNCTIONS } from '../../src/backends/nvml/abi.ts';
import { LIBRARY_NAME } from '../support/build-stand-in.ts';
import { expect, test } from '../support/index.ts';
import { MISSING, STUB_LIBRARY } from './toolkit.ts';

beforeEach(({ skip }) => skip(MISSING !== undefined, MISSING));

test("NVIDIA's stub library exports every function that is bound", () => {
  const library = koffi.load(STUB_LIBRARY);
  for (const name of Object.keys(FUNCTIONS)) expect(() => library.func(name, 'int', []), name).not.toThrow();
  expect(() => library.func('nvmlNoSuchFunction', 'int', [])).toThrow();
});

test("with the stub for a driver, the app runs, is told why, and does not print the stub's banner", async ({
  host,
}) => {
  symlinkSync(STUB_LIBRARY, join(host.dir, LIBRARY_NAME));
  const app = await host.run(
    `const sdk = startSdk();
    const gpu = registerGpuInstrumentation();
    report('status', await gpu.ready());
    await withGpuSpan('generate', () => sleep(50));
    await sdk.shutdown();`,
    { env: { LD_LIBRARY_PATH: host.dir } },
  );
  expect(app.reports.status).toMatchObject({ state: 'unavailable', reason: { code: 'driver_not_loaded' } });
  expect(host.receiver.span('generate').gpu).toEqual({ 'gpu.skipped': 'driver_not_loaded' });
  expect(app.output).toBe('');
});
