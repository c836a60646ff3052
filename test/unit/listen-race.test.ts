import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test as base, expect, vi } from 'vitest';
import { listen } from '../../src/poller/server/listen.ts';
import { scratchFolder } from '../support/recordings.ts';

const test = base.skipIf(process.platform === 'win32');

test('a poller that loses its path at the last moment gives way, so that its starter stays shared', async () => {
  const path = join(scratchFolder(), 'poller.sock');
  const rival = createServer();
  // The mask is set between the look at the path and the bind.
  const umask = vi.spyOn(process, 'umask').mockImplementation(() => {
    rival.listen(path);
    return 0;
  });
  try {
    expect(await listen(path, 0o600, () => {})).toBeUndefined();
    expect(rival.listening).toBe(true);
  } finally {
    umask.mockRestore();
    rival.close();
  }
});

test('a file that is no socket is not taken for a rival', async () => {
  const path = join(scratchFolder(), 'poller.sock');
  writeFileSync(path, '');
  const umask = vi.spyOn(process, 'umask').mockReturnValue(0);
  await expect(listen(path, 0o600, () => {}).finally(() => umask.mockRestore())).rejects.toThrow('EADDRINUSE');
});
