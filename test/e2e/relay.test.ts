import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../support/build-stand-in.ts';
import { expect, sleep } from '../support/index.ts';
import { startRelay } from '../support/relay.ts';
import { eventually, test } from './support/backends.ts';
import { onStandInCard } from './support/ollama.ts';
import { tool } from './support/tools.ts';

test.for(['grpc', 'http/protobuf'])(
  "the Python example's call to llama-server reaches the Collector's receiver with its joules, by %s",
  async (protocol, { host, backends, skip, onTestFinished }) => {
    const python = tool('python-sdk/bin/python', 'relay', skip);
    const [llama, tui] = await Promise.all([backends.llamaServer(), backends.otelTui()]);
    const server = await onStandInCard(llama, host, 1500);
    onTestFinished(() => server.close());
    const relay = await startRelay(host, [], {
      env: {
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${tui.url}/v1/traces`,
        OTEL_INSTRUMENTATION_GPU_METRIC_ATTRIBUTES: 'tenant.id',
      },
    });
    await sleep(500);
    const env = {
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      OTEL_EXPORTER_OTLP_ENDPOINT: protocol === 'grpc' ? relay.grpcUrl : relay.url,
      OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    };
    const { stderr } = await promisify(execFile)(python, [join(ROOT, 'examples/python/main.py'), server.url], { env });
    expect(stderr).toBe('');
    expect((await relay.health()).spans).toMatchObject({ received: 2, held: 2 });
    relay.app.kill('SIGTERM');
    await relay.app.finished();

    const joules = host.trueJoules(server.jobs[0]);
    const shown = (key: string) => Number(new RegExp(`${key}: ([\\d.]+)`).exec(tui.screen())?.[1]);
    await eventually(() => expect(tui.screen()).toContain('python-example'));
    tui.press('Enter');
    await eventually(() => expect(shown('gpu.energy.subtree_joules')).toBeWithin(0.1, joules));
    expect(tui.screen()).toContain('tenant.id: acme');
    tui.press('Down');
    await eventually(() => expect(shown('gpu.energy.joules')).toBeWithin(0.1, joules));
    const tokens = shown('gen_ai.usage.output_tokens');
    expect(shown('gpu.energy.joules_per_token')).toBeWithin(0.1, joules / tokens);
    expect(host.receiver.metric('gpu.inference.output_tokens', { 'tenant.id': 'acme' }).value).toBe(tokens);
  },
);
