import { fileURLToPath } from 'node:url';
import { KIT_URL } from '../support/app.ts';
import { test } from '../support/index.ts';
import { expectUnchanged } from '../support/watching.ts';

test('watching changes no request, and lets go of each however it ends', async ({ host }) => {
  const file = fileURLToPath(new URL('watched.mjs', KIT_URL));
  await expectUnchanged(host, host.startFile(file, { env: { KIT_URL } }));
});
