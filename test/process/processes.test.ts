import { spawn } from 'node:child_process';
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { whyPidsDiffer } from '../../src/backends/procfs.ts';
import { cli, servedUrl, startCli } from '../support/cli.ts';
import { expect, test, until } from '../support/index.ts';

const IDLE = { env: { OTEL_INSTRUMENTATION_GPU_IDLE_WATTS: '60' } };
const AWKWARD = 'a"\\\x1b[2J\n<b>';
/** In a container's own pid namespace, nothing has a name. */
const named = (name: string) => (whyPidsDiffer() ? undefined : name);

function startNamed(folder: string, name: string, onTestFinished) {
  copyFileSync('/bin/sleep', join(folder, name));
  const child = spawn(join(folder, name), ['60'], { argv0: 'sleep' });
  onTestFinished(() => void child.kill());
  return child.pid;
}

test('serve splits the energy above idle by utilisation, and a series goes with its process', async ({
  host,
  onTestFinished,
}) => {
  const [busy, light] = ['trainer', AWKWARD].map((name) => startNamed(host.dir, name, onTestFinished));
  host.set({ processes: [`${busy}:2048:60`, `${light}:512:20:g`] });
  host.load(400);
  const url = await servedUrl(startCli(host, ['serve', '--port', '0'], IDLE));
  let metrics = '';
  const scrape = async () => {
    metrics = await (await fetch(`${url}/metrics`)).text();
  };
  const lineOf = (name: string, pid: number) =>
    new RegExp(`^gpu_process_${name}\\{.*process_pid="${pid}".*\\} (\\S+)`, 'm').exec(metrics);
  const value = (name: string, pid: number) => Number(lineOf(name, pid)?.[1]);
  await until(() => scrape().then(() => value('energy_joules_total', light) > 0));

  expect(value('energy_joules_total', busy)).toBeWithin(0.001, 3 * value('energy_joules_total', light));
  expect([value('memory_usage_bytes', busy), value('utilization_ratio', light)]).toEqual([2 ** 31, 0.2]);
  const nameOf = (pid: number) => /executable_name="(.*?[^\\])"/.exec(lineOf('memory_usage_bytes', pid)[0])?.[1];
  expect([nameOf(busy), nameOf(light)]).toEqual([named('trainer'), named('a\\"\\\\\ufffd[2J\ufffd<b>')]);
  const { processes } = (await (await fetch(`${url}/live.json`)).json()).gpus[0];
  expect(processes[0].watts + processes[1].watts).toBeWithin(0.05, 340);

  host.set({ processes: [`${busy}:2048:60`] });
  await until(() => scrape().then(() => !metrics.includes(`process_pid="${light}"`)));
  expect(value('energy_joules_total', busy)).toBeGreaterThan(0);
});

test('into a pipe, top prints one frame of plain text, 80 columns wide', async ({ host, onTestFinished }) => {
  const pid = startNamed(host.dir, AWKWARD, onTestFinished);
  host.set({ processes: [`${pid}:512:90`] });
  host.load(400);
  const { code, stdout, stderr } = await cli(host, ['top'], IDLE);
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toMatch(new RegExp(`^ +0 +${pid} .* 512 MiB +90 % +3\\d\\d W$`, 'm'));
  expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  expect(Math.max(...stdout.split('\n').map(({ length }) => length))).toBe(80);
});

test('under MIG a process has no name, and doctor says why', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{ migInstances: 2, processes: [`${process.pid}:512:90`] }] });
  const [top, doctor] = await Promise.all([cli(host, ['top', '--once']), cli(host, ['doctor', '--seconds', '1.5'])]);
  expect(top.stdout).toMatch(new RegExp(`${process.pid} +- +512 MiB +- +-$`, 'm'));
  expect(doctor.stdout).toMatch(/no names.*MIG/s);
});

test('an application never has the processes listed', async ({ host }) => {
  await host.run(`
    const gpu = registerGpuInstrumentation();
    await gpu.measure(() => sleep(1200));`);
  expect(Object.keys(host.calls())).toContain('nvmlDeviceGetTotalEnergyConsumption');
  expect(Object.keys(host.calls()).filter((name) => name.includes('Process'))).toEqual([]);
});
