// Real backends, each on free loopback ports and in a folder of its own.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { ROOT } from '../../support/build-stand-in.ts';
import { test as base, sleep, until } from '../../support/index.ts';
import { tinyModel } from './tiny-model.ts';
import { tool } from './tools.ts';

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

export const readYaml = (path: string) => parse(readFileSync(join(ROOT, path), 'utf8'));

async function freeAddresses(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return addresses;
}

/** Retries, since a backend takes a moment to show what it was sent, and then throws the last failure. */
export async function eventually<Value>(check: () => Value | Promise<Value>, timeoutMillis = 25_000) {
  const deadline = performance.now() + timeoutMillis;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(250);
  }
}

/** @param time in seconds since the epoch, if not the present. */
async function query(url: string, expression: string, time?: number): Promise<Sample[]> {
  const reply = await fetch(`${url}/api/v1/query`, {
    method: 'POST',
    body: new URLSearchParams({ query: expression, ...(time && { time: String(time) }) }),
  });
  const { data, error } = await reply.json();
  if (error) throw new Error(`${error}\n${expression}`);
  return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
}

class Backends {
  readonly folder = mkdtempSync(join(tmpdir(), 'otel-gpu-backends-'));
  readonly #stops: (() => unknown)[] = [];
  readonly #skip: (reason: string) => never;

  constructor(skip: (reason: string) => never) {
    this.#skip = skip;
  }

  program(name: string) {
    if (name === 'llama-server') return tool(`llama-cpp/bin/${name}`, 'relay', this.#skip);
    const folder = /^(prom|victoria)/.test(name) ? 'metrics-stores/usr/bin' : 'backends/bin';
    return tool(`${folder}/${name}`, 'backends', this.#skip);
  }

  write(name: string, content: unknown) {
    writeFileSync(join(this.folder, name), stringify(content));
    return join(this.folder, name);
  }

  /** The Collector's OTLP receiver, inside a terminal viewer. */
  async otelTui() {
    const [http, grpc] = await freeAddresses(2);
    const ports = ['--http', http.split(':')[1], '--grpc', grpc.split(':')[1]];
    const command = [this.program('otel-tui'), '--host', '127.0.0.1', ...ports, '--disable-internal-metrics'];
    const terminal = this.terminal(command, 300, 200);
    await eventually(() => fetch(`http://${http}`));
    return { ...terminal, url: `http://${http}` };
  }

  /** Runs a command in tmux, which gives it a pseudo-terminal and keeps what that would show. */
  terminal(command: string[], columns: number, rows: number, env = {}) {
    const tmux = (...args: string[]) =>
      execFileSync(this.program('tmux'), ['-u', '-f', '/dev/null', '-S', join(this.folder, 'tmux'), ...args], {
        encoding: 'utf8',
        env: { PATH: process.env.PATH, ...env, HOME: this.folder, LANG: 'C.UTF-8' },
      });
    tmux('new-session', '-d', '-x', String(columns), '-y', String(rows), ...command);
    this.#stops.push(() => tmux('kill-server'));
    return { tmux, screen: () => tmux('capture-pane', '-p'), press: (key: string) => tmux('send-keys', key) };
  }

  /** This version predates OTLP, so spans come in Zipkin's format. */
  async jaeger() {
    const names = [
      'query.http-server.',
      'collector.zipkin.',
      'collector.grpc-server.',
      'collector.http-server.',
      'query.grpc-server.',
      'admin.http.',
      'http-server.',
      'processor.jaeger-binary.server-',
      'processor.jaeger-compact.server-',
      'processor.zipkin-compact.server-',
    ];
    const addresses = await freeAddresses(names.length);
    const [ui, zipkin, grpc] = addresses;
    const flags = names.map((name, at) => `--${name}host-port=${addresses[at]}`);
    await this.#start(
      'jaeger-all-in-one',
      [...flags, `--reporter.grpc.host-port=${grpc}`],
      `http://${ui}/api/services`,
      {
        JAEGER_DISABLED: 'true',
      },
    );
    return { url: `http://${ui}`, zipkinUrl: `http://${zipkin}/api/v2/spans` };
  }

  /** llama.cpp's server, on the CPU with the tiny model. */
  async llamaServer() {
    const [address] = await freeAddresses(1);
    writeFileSync(join(this.folder, 'tiny.gguf'), tinyModel('chat'));
    const flags = [
      '-m',
      'tiny.gguf',
      '--host',
      '127.0.0.1',
      '--port',
      address.split(':')[1],
      '--offline',
      '--threads',
      '1',
    ];
    await this.#start('llama-server', flags, `http://${address}/health`, { HOME: this.folder });
    return { url: `http://${address}` };
  }

  async victoriaMetrics(relabelling: object[] = []) {
    const [address] = await freeAddresses(1);
    const url = `http://${address}`;
    const flags = [
      `-httpListenAddr=${address}`,
      `-relabelConfig=${this.write('relabel.yaml', relabelling)}`,
      '-opentelemetry.usePrometheusNaming',
      '-search.latencyOffset=0s',
      '-search.disableCache',
    ];
    await this.#start('victoria-metrics', flags, `${url}/health`);
    const flushing = setInterval(() => fetch(`${url}/internal/force_flush`).catch(() => {}), 500);
    this.#stops.push(() => clearInterval(flushing));
    return {
      address,
      env: { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${url}/opentelemetry/v1/metrics` },
      query: (expression: string) => query(url, expression),
    };
  }

  async prometheus(scrapeConfigs: object[]) {
    const [address] = await freeAddresses(1);
    const url = `http://${address}`;
    const config = this.write('prometheus.yaml', { global: { scrape_interval: '1s' }, scrape_configs: scrapeConfigs });
    const flags = [`--config.file=${config}`, `--web.listen-address=${address}`, '--storage.tsdb.path=prometheus'];
    await this.#start('prometheus', flags, `${url}/-/ready`);
    return { query: (expression: string, time?: number) => query(url, expression, time) };
  }

  /**
   * The stack's Prometheus, with VictoriaMetrics in the Collector's place: it takes OTLP, and offers the latest values
   * for scraping, with only the resource attributes that collector-config.yaml makes into labels.
   * @param datedByExport dates a sample by its export, where the stack dates it by the scrape that follows.
   */
  async metricsStack(moreTargets: string[] = [], datedByExport = false) {
    const statements: string[] = readYaml('collector-config.yaml').processors['transform/labels'].metric_statements;
    const copied = statements.map((statement) => /"(.+?)"/.exec(statement)[1].replaceAll('.', '_'));
    const own = [
      '__name__',
      'job',
      'instance',
      'le',
      '(hw|gpu|gen_ai|error|network|tenant)_.+',
      'process_(pid|executable_name)',
    ];
    const collector = await this.victoriaMetrics([
      { source_labels: ['service_name'], target_label: 'job' },
      { source_labels: ['service_instance_id'], target_label: 'instance' },
      { action: 'labelkeep', regex: [...own, ...copied].join('|') },
    ]);
    const prometheus = await this.prometheus([
      {
        ...readYaml('deploy/prometheus/prometheus.yaml').scrape_configs[0],
        static_configs: [{ targets: [collector.address] }],
        metrics_path: '/federate',
        params: { 'match[]': ['{job!=""}'], max_lookback: ['3m'] },
        honor_timestamps: datedByExport,
      },
      { job_name: 'others', static_configs: [{ targets: moreTargets }] },
    ]);
    return { env: { ...collector.env, OTEL_METRIC_EXPORT_INTERVAL: '1000' }, query: prometheus.query };
  }

  async close() {
    for (const stop of this.#stops.reverse()) await stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  async #start(name: string, args: string[], readyUrl: string, env = {}) {
    const child = spawn(this.program(name), args, { cwd: this.folder, env, stdio: ['ignore', 'ignore', 'pipe'] });
    let log = '';
    child.stderr.on('data', (text) => {
      log += text;
    });
    const closed = once(child, 'close');
    this.#stops.push(() => {
      child.kill('SIGKILL');
      return closed;
    });
    await until(async () => {
      if (child.exitCode !== null) throw new Error(`${name} ended.\n${log}`);
      return (await fetch(readyUrl).catch(() => undefined))?.ok;
    }, 40_000);
  }
}

export const test = base.extend<{ backends: Backends }>({
  backends: async ({ skip }, use) => {
    const backends = new Backends(skip);
    await use(backends);
    await backends.close();
  },
});
