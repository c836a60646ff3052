import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { appendLoad, appendSettings, now } from './app/stand-in.mjs';
import { until } from './app/until.mjs';
import { App, prelude } from './app.ts';
import { buildStandIn, ROOT } from './build-stand-in.ts';
import { type Receiver, startReceiver } from './receiver.ts';
import { completeCard, DEFAULT_DRIVER, type Scenario, type Settings } from './scenario.ts';
import { trueJoules } from './truth.ts';

export interface RunOptions {
  /** `undefined` unsets a variable. */
  env?: NodeJS.ProcessEnv;
  nodeArgs?: string[];
  args?: string[];
  cwd?: string;
  /** Keeps the package out of an inline script's prelude. */
  bare?: boolean;
  /** Where the prelude imports the package from, if not from this build. */
  from?: string;
}

const NOT_INHERITED = /^(OTEL_|CUDA_|HIP_|ROCR_|VITEST|NODE_OPTIONS$|NODE_EXTRA_CA_CERTS$|LD_LIBRARY_PATH$)/;
const CALL_SLOT = { size: 64, count: 56 };

export async function createHost(scenario: Scenario = {}) {
  return new Host(scenario, await startReceiver());
}

/** A machine of its own: stand-in cards, a runtime folder for its poller's socket, and a backend. */
export class Host {
  readonly dir = mkdtempSync(join(tmpdir(), 'gpu-host-'));
  readonly cards: ReturnType<typeof completeCard>[];
  readonly receiver: Receiver;
  readonly libraryPath: string;
  readonly env: NodeJS.ProcessEnv;
  readonly #scenarioFile = join(this.dir, 'scenario');
  // Inside the repository, so that scripts can import the package by its own name.
  readonly #scripts = join(ROOT, '.cache/apps', basename(this.dir));
  readonly #apps: App[] = [];

  constructor({ cards = [{}], driver = 'current', ...settings }: Scenario, receiver: Receiver) {
    this.receiver = receiver;
    this.cards = cards.map(completeCard);
    this.libraryPath = buildStandIn(driver === 'none' ? 'current' : driver);
    for (const folder of [join(this.dir, 'calls'), join(this.dir, 'run'), join(this.dir, 'sys/class'), this.#scripts]) {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
    }
    writeFileSync(join(this.dir, 'load'), '');
    appendSettings(this.#scenarioFile, { ...DEFAULT_DRIVER, ...settings, cardCount: cards.length, epoch: now() });
    for (const [index, card] of this.cards.entries()) this.set(card, index);
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name))),
      NVML_STAND_IN: this.#scenarioFile,
      LD_LIBRARY_PATH: driver === 'none' ? undefined : dirname(this.libraryPath),
      // Without NVIDIA's cards, those of the machine that runs the tests would be found.
      OTEL_INSTRUMENTATION_GPU_SYSFS_PATH: driver === 'none' || settings.initStatus ? join(this.dir, 'sys') : undefined,
      XDG_RUNTIME_DIR: join(this.dir, 'run'),
      OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
      OTEL_METRICS_EXPORTER: 'otlp',
      OTEL_LOGS_EXPORTER: 'none',
      OTEL_NODE_RESOURCE_DETECTORS: 'none',
    };
  }

  /** Changes settings or faults from now on, of one card or of all. */
  set(settings: Settings, card?: number) {
    appendSettings(this.#scenarioFile, settings, card);
  }

  /** Loads a card from outside any app, as a model server does. 0 W ends it. Returns the time. */
  load(watts: number, { card = 0, utilization = watts > 0 ? 1 : 0, source = 0 } = {}) {
    return appendLoad(this.#scenarioFile, { card, watts, utilization, source });
  }

  /** What one card, or all of them, really drew during a received span or any other interval. */
  trueJoules({ start, end }: { start: number; end: number }, card?: number) {
    const joules = this.cards.map(({ idleWatts }, at) => trueJoules(join(this.dir, 'load'), at, idleWatts, start, end));
    return card === undefined ? joules.reduce((sum, each) => sum + each, 0) : joules[card];
  }

  /** Writes a file from which the package and its development dependencies resolve. Returns its path. */
  write(name: string, source: string) {
    writeFileSync(join(this.#scripts, name), source);
    return join(this.#scripts, name);
  }

  /** Starts an inline ES module, after the imports of `prelude`. */
  start(script: string, options: RunOptions = {}) {
    return this.startFile(
      this.write(`app-${this.#apps.length}.mjs`, prelude(options.bare, options.from) + script),
      options,
    );
  }

  startFile(file: string, { env, nodeArgs = [], args = [], cwd }: RunOptions = {}) {
    const notes = join(this.dir, `app-${this.#apps.length}`);
    const app = new App([...nodeArgs, file, ...args], { ...this.env, ...env }, notes, cwd);
    this.#apps.push(app);
    return app;
  }

  /** Runs an inline script to a clean exit. */
  run(script: string, options?: RunOptions) {
    return this.start(script, options).finished();
  }

  /** Every process that has ever loaded the library. */
  loaderPids() {
    return readdirSync(join(this.dir, 'calls')).map(Number);
  }

  /** Those that still run, apart from the apps themselves. */
  pollerPids() {
    const apps = this.#apps.map((app) => app.child.pid);
    return this.loaderPids().filter((pid) => !apps.includes(pid) && this.#runs(pid));
  }

  /** The apps and pollers that still run. */
  pids() {
    const apps = this.#apps.map((app) => app.child.pid).filter((pid) => this.#runs(pid));
    return [...apps, ...this.pollerPids()];
  }

  /** Calls by function, of one process or of all. `references` is the number of inits not yet shut down. */
  calls(pid?: number) {
    const counts: Record<string, number> = {};
    for (const each of pid === undefined ? this.loaderPids() : [pid]) {
      const slots = readFileSync(join(this.dir, 'calls', String(each)));
      for (let at = 0; slots[at]; at += CALL_SLOT.size) {
        const name = slots.toString('latin1', at, slots.indexOf(0, at));
        counts[name] = (counts[name] ?? 0) + Number(slots.readBigUInt64LE(at + CALL_SLOT.count));
      }
    }
    return counts;
  }

  async close() {
    for (const app of this.#apps) app.killGroup('SIGKILL');
    await until(() => {
      const pids = this.pids();
      for (const pid of pids) killIfAlive(pid);
      return pids.length === 0;
    });
    this.receiver.close();
    for (const folder of [this.dir, this.#scripts]) rmSync(folder, { recursive: true, force: true });
  }

  /** The variable tells our processes from a stranger that has reused a pid, and from a zombie. */
  #runs(pid: number) {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(`NVML_STAND_IN=${this.#scenarioFile}\0`);
    } catch {
      return false;
    }
  }
}

function killIfAlive(pid: number) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
