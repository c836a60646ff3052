import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { expect, test, vi } from 'vitest';

test('where the network interfaces cannot be listed, this machine is still known by its name', async (context) => {
  const list = vi.spyOn(os, 'networkInterfaces').mockImplementation(() => {
    throw new Error('uv_interface_addresses returned Unknown system error 13');
  });
  syncBuiltinESMExports();
  context.onTestFinished(() => {
    list.mockRestore();
    syncBuiltinESMExports();
  });
  // A copy of its own, since the module lists them only once.
  const { isOwnHost } = await import('../../src/calls/own-host.ts?copy');
  expect([os.hostname().toLowerCase(), 'vllm'].map(isOwnHost)).toEqual([true, false]);
  expect(list).toHaveBeenCalledOnce();
});
