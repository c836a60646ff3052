import { diag } from '@opentelemetry/api';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

test('callbacks that throw are contained, and a span ended twice arrives once', async () => {
  let thrown = 0;
  const fail = () => {
    throw new Error(`broken ${thrown++}`);
  };
  const nothing = async () => {};
  const broken = { onStart: fail, onEnding: fail, onEnd: fail, forceFlush: nothing, shutdown: nothing };
  const spans = ({ name }) => {
    if (name === 'odd') throw new Error('no verdict');
    return name === 'generate';
  };
  const processors = (exporter) => [broken, new BatchSpanProcessor(exporter)];
  const { tracer, ...app } = await startApp({ options: { spans }, sdk: { processors } });
  tracer.startSpan('odd').end();
  for (let count = 0; count < 100; count++) tracer.startSpan('plain').end();
  const span = tracer.startSpan('generate');
  await work(700, 400);
  span.end();
  span.end();
  await sleep(400);
  span.end();
  await app.shutdown();
  expect(app.span('generate').gpu['gpu.energy.joules']).toBeWithin(0.05, 280);
  expect(app.span('odd').gpu).toEqual({});
  expect(app.spans).toHaveLength(102);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
  const { warnings } = app.gpu.status();
  expect(warnings).toHaveLength(20);
  expect(warnings).toContainEqual({ code: 'callback_failed', message: expect.stringMatching(/predicate.*no verdict/) });
  expect(warnings).toContainEqual({ code: 'callback_failed', message: expect.stringMatching(/processor.*broken/) });
});

test('a diag logger that throws, and thrown values that cannot be printed, do not reach the app', async () => {
  const ignore = () => {};
  const warn = (text: string) => {
    if (text.includes('instrumentation-gpu')) throw new Error('the log is full');
  };
  diag.setLogger({ warn, error: ignore, info: ignore, debug: ignore, verbose: ignore });
  const spans = () => {
    throw Object.create(null);
  };
  const app = await startApp({ options: { devices: [0, 7], spans } });
  expect(app.gpu.status()).toMatchObject({ state: 'running', warnings: [{ code: 'unknown_device' }] });
  app.tracer.startSpan('plain').end();
  await withGpuSpan('generate', () => work(300, 400));
  await app.shutdown();
  expect(app.spans.map(({ name }) => name)).toEqual(['plain', 'generate']);
  expect(app.span('generate').gpu['gpu.energy.joules']).toBeWithin(0.15, 120);
});
