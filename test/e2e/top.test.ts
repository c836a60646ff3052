import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI } from '../support/cli.ts';
import type { Host } from '../support/host.ts';
import { expect, HOPPER } from '../support/index.ts';
import { eventually, test } from './support/backends.ts';

/** Shows the terminal's settings before and after, and notes top's pid. */
const SCRIPT = `trap : INT; stty -g; sh -c 'echo $$ >"$HOME/pid"; exec "$@"' - "$@"; echo "exit $?"; stty -g; sleep 60`;

async function startTop(host: Host, backends, env = {}) {
  const command = ['sh', '-c', SCRIPT, '-', process.execPath, CLI, 'top'];
  const plain = { CI: undefined, NO_COLOR: undefined, FORCE_COLOR: undefined };
  const terminal = backends.terminal(command, 80, 24, { ...host.env, ...plain, ...env });
  await eventually(() => expect(terminal.screen()).toMatch(/power +\d+/));
  return {
    ...terminal,
    pid: Number(readFileSync(join(backends.folder, 'pid'), 'utf8')),
    modes: () => terminal.tmux('display-message', '-p', '#{alternate_on} #{cursor_flag} #{wrap_flag}').trim(),
    coloured: () => terminal.tmux('capture-pane', '-p', '-e').includes('\x1b['),
  };
}

test('top shows a card, its calls and its processes, follows a resize, and never clears the screen', async ({
  hostWith,
  backends,
}) => {
  const host = await hostWith({ cards: [{ ...HOPPER, throttleBits: 0x4, processes: [`${process.pid}:2048:60`] }] });
  host.load(400);
  const app = host.start(`
    startSdk();
    await registerGpuInstrumentation().ready();
    await withGpuSpan('generate', async () => { report('open', true); await told('end'); });`);
  await app.reported('open');
  const top = await startTop(host, backends, { OTEL_INSTRUMENTATION_GPU_IDLE_WATTS: '60' });
  const written = join(backends.folder, 'written');
  top.tmux('pipe-pane', 'cat >"$HOME/written"');
  await eventually(() => {
    const screen = top.screen();
    expect(screen).toMatch(/^GPU 0 .* 55 °C {2}8\/24 GiB {2}1 call$/m);
    expect(screen).toMatch(/power +400\/\d+ W [▁-█]+\n +SM +80 % [▁-█]+\n +DRAM +50 % [▁-█]+\n +throttled: power cap/);
    expect(screen).toMatch(new RegExp(`0 +${process.pid} .* 2 GiB +60 % +3[34]\\d W$`, 'm'));
  });
  expect([top.modes(), top.coloured()]).toEqual(['1 0 0', true]);
  expect(host.pollerPids().filter((pid) => pid !== top.pid)).toHaveLength(1);

  for (const columns of [50, 120]) {
    top.tmux('resize-window', '-x', String(columns), '-y', '24');
    await eventually(() => expect(/^GPU 0 .*1 call$/m.exec(top.screen())?.[0]).toHaveLength(columns));
  }
  expect(readFileSync(written, 'utf8')).toContain('GPU 0');
  expect(readFileSync(written, 'utf8')).not.toContain('\x1b[2J');
});

test.for([
  ['q', 0],
  ['C-c', 130],
  ['SIGTERM', 143],
  ['SIGHUP', 129],
] as const)('on %s it leaves the terminal as it was, and NO_COLOR is honoured', async (row, { host, backends }) => {
  const [ending, code] = row;
  const top = await startTop(host, backends, { NO_COLOR: '1' });
  expect(top.coloured()).toBe(false);
  if (ending.startsWith('SIG')) process.kill(top.pid, ending);
  else top.press(ending);
  await eventually(() => {
    const text = top.tmux('capture-pane', '-p', '-J');
    expect(text).toMatch(new RegExp(`^([\\da-f:]+)\\s+(\\w+\\s+)?exit ${code}\\s+\\1\\s+$`));
  });
  expect(top.modes()).toBe('0 1 1');
});
