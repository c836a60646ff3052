import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { test as base, expect } from 'vitest';
import { identify, whyPidsDiffer } from '../../src/backends/procfs.ts';
import { DrmFiles } from '../../src/backends/sysfs/drm-files.ts';
import { Folder } from '../../src/backends/sysfs/files.ts';
import { DrmProcesses } from '../../src/backends/sysfs/processes.ts';
import { frame } from '../../src/cli/top/frame.ts';
import { nextShares } from '../../src/ledger/process-shares.ts';
import { listProcesses, MAX_PROCESSES } from '../../src/poller/server/process-lists.ts';

const test = base.extend<{ proc }>({
  proc: async ({ task }, use) => {
    const path = mkdtempSync(join(tmpdir(), `proc-${task.id}-`));
    const at = (name: string) => {
      mkdirSync(dirname(join(path, name)), { recursive: true });
      return join(path, name);
    };
    await use({
      path,
      write: (name: string, text: string) => writeFileSync(at(name), text),
      link: (name: string, target: string) => symlinkSync(target, at(name)),
    });
    rmSync(path, { recursive: true });
  },
});

const CONTAINER = 'ab'.repeat(32);
const POD = '0a1b2c3d-1111-2222-3333-444455556666';

test.for([
  [`0::/system.slice/docker-${CONTAINER}.scope`, CONTAINER, undefined],
  [
    `0::/kubepods.slice/kubepods-pod${POD.replaceAll('-', '_')}.slice/cri-containerd-${CONTAINER}.scope`,
    CONTAINER,
    POD,
  ],
  [`4:cpu:/kubepods/burstable/pod${POD}/${CONTAINER}\n0::/`, CONTAINER, POD],
  [`0::/machine.slice/libpod-conmon-${CONTAINER}.scope`, undefined, undefined],
  ['0::/user.slice/session-1.scope', undefined, undefined],
])('the cgroup %j gives its container and pod', ([cgroup, containerId, podUid], { proc }) => {
  proc.write('7/cgroup', `${cgroup}\n`);
  expect(identify(7, proc.path)).toMatchObject({ containerId, podUid });
});

test("a name is the executable's, or for another user's process the short one", ({ proc }) => {
  for (const pid of [7, 8]) proc.write(`${pid}/stat`, `${pid} (a) b\n) S ${'0 '.repeat(18)}4242 0`);
  proc.link('7/exe', '/usr/bin/python3.12 (deleted)');
  expect([7, 8, 9].map((pid) => identify(pid, proc.path))).toMatchObject([
    { name: 'python3.12', startedAt: 4242 },
    { name: 'a) b\n', startedAt: 4242 },
    { name: undefined },
  ]);
});

test.runIf(process.platform === 'linux').for([
  ['pid:[4026531836]', '6.8.0-generic', /^undefined$/],
  ['pid:[4026532501]', '6.8.0-generic', /pid namespace/],
  ['pid:[4026531836]', '5.15.167.4-microsoft-standard-WSL2', /WSL2/],
] as const)("pids in %s on %s are trusted only if they are the host's", ([namespace, kernel, why], { proc }) => {
  proc.link('self/ns/pid', namespace);
  expect(String(whyPidsDiffer(proc.path, kernel))).toMatch(why);
});

test("AMD's and Intel's processes are found by their open files, and a shared one counts once", ({ proc }) => {
  const describe = (busy: number) => {
    const card = 'drm-pdev:\t0000:03:00.0\ndrm-client-id:';
    const amd = `${card}\t1\ndrm-memory-vram:\t2048 KiB\ndrm-resident-vram:\t2 MiB\ndrm-engine-compute:\t${busy * 6e8} ns`;
    for (const file of ['7/fdinfo/3', '7/fdinfo/4']) proc.write(file, amd);
    const cycles = `drm-cycles-ccs:\t${busy * 500}\ndrm-total-cycles-ccs:\t${busy * 1000}\ndrm-engine-capacity-ccs:\t2`;
    proc.write('8/fdinfo/3', `${card}\t2\n${cycles}`);
  };
  for (const file of ['7/fd/3', '7/fd/4', '8/fd/3']) proc.link(file, '/dev/dri/renderD128');
  proc.link('9/fd/3', '/dev/dri/renderD129');
  proc.write('device/drm/renderD128/dev', '226:128');
  let time = 0;
  const [folder, now] = [new Folder(proc.path, new Int32Array(1)), () => time];
  const sources = { files: new DrmFiles(folder, now), computeMemory: () => new Map([[10, 4096]]), now };
  const card = new DrmProcesses({ address: '0000:03:00.0', device: folder.in('device') }, false, sources);
  describe(1);
  card.list();
  time = 1000;
  describe(2);
  expect(card.list().processes).toEqual([
    { pid: 7, memoryBytes: 2 ** 21, utilization: 0.6 },
    { pid: 8, utilization: 0.25 },
    { pid: 10, memoryBytes: 4096 },
  ]);
});

const SECOND = { meanWatts: 400, idleWatts: 100, busy: 1, coveredMillis: 1000 };

test("what unlisted processes did goes to nobody, and a reused pid does not inherit the old one's energy", () => {
  const list = (startedAt: number, others) => ({
    time: 0,
    others,
    processes: [{ pid: 7, startedAt, utilization: 0.25 }],
  });
  const first = nextShares([], list(1, 0.25), SECOND);
  expect(first).toMatchObject([{ watts: 150, joules: 150 }]);
  expect(nextShares(first, list(1, 'unknown'), SECOND)).toMatchObject([{ watts: 75, joules: 225 }]);
  expect(nextShares(first, list(2, 0), SECOND)).toMatchObject([{ joules: 300 }]);
  expect(nextShares([], list(1, 0), { ...SECOND, idleWatts: undefined })).toMatchObject([
    { wattsWithIdle: 400, joules: undefined },
  ]);
});

test('past the limit the busiest are kept, and the work of the rest is not theirs', () => {
  const processes = Array.from({ length: MAX_PROCESSES + 2 }, (_, pid) => ({ pid, utilization: pid / 10_000 }));
  const unit = { device: { uuid: 'GPU-0' }, processes: { list: () => ({ processes, untrusted: 'made up' }) } };
  const list = listProcesses(unit, 0);
  expect(list).toMatchObject({ omitted: 2, others: 0.0001 });
  expect(list.processes.map(({ pid }) => pid)).toEqual(Array.from({ length: MAX_PROCESSES }, (_, at) => 101 - at));
});

test("top's frame fits any screen, whatever the names", () => {
  const name = fc.oneof(fc.string({ unit: 'grapheme', maxLength: 60 }), fc.constant('\x1b[2J\r\n\u202e生成\x9b'));
  const processes = fc.array(fc.record({ pid: fc.nat(4_194_304), name, watts: fc.nat(700) }), { maxLength: 12 });
  const cards = fc.array(fc.record({ name, processes }), { maxLength: 8 });
  const screen = fc.record({ columns: fc.integer({ min: 20, max: 160 }), rows: fc.integer({ min: 3, max: 60 }) });
  const samples = Array.from({ length: 60 }, (_, at) => ({ time: 1000 * at, watts: 10 * at, smUtilization: at / 60 }));
  const state = { up: true, claims: 3, throttleReasons: ['power_cap'], readAt: 59_000, powerLimitWatts: 700, samples };
  const fits = fc.property(cards, screen, (given, size) => {
    const gpus = given.map((card, index) => ({ ...state, ...card, index }));
    const live = { state: 'running', warnings: [], time: 59_000, gapMillis: 1000, gpus };
    const lines = frame(live, ['otel-gpu top', 'q quits'], { ...size, colour: false });
    expect(lines.length).toBeLessThanOrEqual(size.rows);
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(size.columns);
    expect(lines.join('')).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
  });
  fc.assert(fits, { seed: 3, numRuns: 40 });
});
