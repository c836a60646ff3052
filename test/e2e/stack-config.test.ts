import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DASHBOARDS } from '../../deploy/grafana/dashboards.ts';
import { ROOT } from '../support/build-stand-in.ts';
import { expect } from '../support/index.ts';
import { serveLoopback } from '../support/loopback.ts';
import { readYaml, test } from './support/backends.ts';
import { run } from './support/run.ts';

const DEPLOY = join(ROOT, 'deploy');

test('the committed dashboards are what deploy/grafana/generate.ts writes', () => {
  const folder = join(DEPLOY, 'grafana/dashboards');
  const committed = readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]);
  expect(Object.fromEntries(committed)).toEqual(DASHBOARDS);
});

test('the dashboards use only the provisioned data sources', () => {
  const used = Object.values(DASHBOARDS).flatMap((text) => text.match(/"datasource": {[^}]+}/g));
  const { datasources } = readYaml('deploy/grafana/provisioning/datasources/datasources.yaml');
  expect(new Set(used.map((text) => JSON.parse(`{${text}}`).datasource.uid))).toEqual(
    new Set(datasources.map(({ uid }) => uid)),
  );
});

// Tempo cannot be run here. It reads only the column of a literal's type, and whole numbers are exported as ints.
test('no TraceQL filter misses the whole or the fractional values of an attribute', () => {
  const text = [...Object.values(DASHBOARDS), readFileSync(join(ROOT, 'docs/recipes.md'), 'utf8')].join('\n');
  expect(text.match(/span\.gpu\.[\w.]+ [<>]=? \S+/g)).toEqual([
    // sum() skips values of another type than its first, so the zeros have to be kept out.
    'span.gpu.energy.joules > 0',
  ]);
});

test("promtool accepts Prometheus's configuration, and every alert passes a unit test", async ({ backends }) => {
  const promtool = (...args: string[]) => run(backends.program('promtool'), args, join(DEPLOY, 'prometheus'));
  expect((await promtool('check', 'config', 'prometheus.yaml')).stdout).toContain('8 rules found');
  expect((await promtool('test', 'rules', 'alerts.test.yaml')).stdout).toContain('SUCCESS');
  const cases = readYaml('deploy/prometheus/alerts.test.yaml').tests.flatMap((one) => one.alert_rule_test);
  const fired = cases.filter((one) => one.exp_alerts.length > 0).map((one) => one.alertname);
  const { rules } = readYaml('deploy/prometheus/alerts.yaml').groups[0];
  expect(new Set(fired)).toEqual(new Set(rules.map((rule) => rule.alert)));
});

test('Compose accepts the stack: pinned images, loopback ports, and no GPU unless asked', ({ backends }) => {
  const config = (...flags: string[]) => {
    const env = { HOME: backends.folder, DOCKER_HOST: `unix://${backends.folder}/no-engine.sock` };
    const args = [...flags, 'config', '--format', 'json'];
    return JSON.parse(execFileSync(backends.program('docker-compose'), args, { cwd: DEPLOY, env }).toString()).services;
  };
  expect(Object.keys(config())).toEqual(['collector', 'grafana', 'prometheus', 'tempo']);
  expect(JSON.stringify(config('--profile', 'simulate'))).not.toContain('nvidia');

  const services = config('--profile', '*');
  for (const name of Object.keys(services)) {
    const { image, build, ports = [], volumes = [] } = services[name];
    if (build) expect(existsSync(join(build.context, build.dockerfile)), name).toBe(true);
    else expect(image).toMatch(/:v?\d+\.\d+\.\d+$/);
    for (const port of ports) expect(port.host_ip, name).toBe('127.0.0.1');
    for (const { type, source } of volumes) expect(type === 'volume' || existsSync(source), source).toBe(true);
  }

  const { app, relay, 'otel-gpu': serve } = services;
  expect(app.deploy).toBeUndefined();
  expect(app.volumes).toEqual(serve.volumes);
  const pricesOf = ({ environment }) => Object.entries(environment).filter(([name]) => name.includes('PRICE'));
  expect(pricesOf(serve)).toHaveLength(2);
  expect(pricesOf(app)).toEqual(pricesOf(serve));
  expect([pricesOf(relay), relay.volumes]).toEqual([pricesOf(serve), serve.volumes]);
  expect(app.environment.OTEL_INSTRUMENTATION_GPU_SOCKET_PATH).toBe(`${serve.volumes[0].target}/poller.sock`);
  expect(serve.command.at(-1)).toBe(app.environment.OTEL_INSTRUMENTATION_GPU_SOCKET_PATH);
});

test("the Collector's pipelines use exactly the parts that it defines", () => {
  const { service, receivers, processors, exporters, connectors } = readYaml('collector-config.yaml');
  const defined = {
    receivers: { ...receivers, ...connectors },
    processors,
    exporters: { ...exporters, ...connectors },
  };
  for (const [kind, parts] of Object.entries(defined)) {
    const used = Object.values(service.pipelines).flatMap((pipeline) => pipeline[kind]);
    expect(new Set(used)).toEqual(new Set(Object.keys(parts)));
  }
});

// Decoding into Kubernetes's own types drops a key that they lack, and refuses a value of the wrong type.
test.for(['daemonset', 'app', 'relay'])(
  'Kubernetes knows every key of %s.yaml',
  async (name, { backends, onTestFinished }) => {
    const noCluster = await serveLoopback((_request, _body, reply) => reply.writeHead(404).end());
    onTestFinished(() => noCluster.close());
    const path = `deploy/kubernetes/${name}.yaml`;
    const flags = [`--kubeconfig=${backends.write('kubeconfig', {})}`, `--server=${noCluster.url}`, '--validate=false'];
    const args = [...flags, '--local', `--output-version=${readYaml(path).apiVersion}`, '--output=json', '-f', path];
    const { stdout } = await run(backends.program('kubectl-convert'), args, ROOT);
    expect(JSON.parse(stdout)).toMatchObject(readYaml(path));
  },
);
