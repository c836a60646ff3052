import { expect, test, until } from '../support/index.ts';
import { exportedNames, syncSdk } from './life-scripts.ts';

const HOLD_TWO = `
  await registerGpuInstrumentation().ready();
  await trace.getTracer('app').startActiveSpan('request', async (request) => {
    await withGpuSpan('generate', () => work(300, 400));
    request.end();
  });
  report('held', exported.length === 0);`;

test.for([
  ['process.exit()', 'process.exit(3);', 3],
  ['an uncaught error', "setImmediate(() => { throw new Error('the app broke'); });", 1],
] as const)(
  'after %s a synchronous exporter has every span, even one from an exit listener',
  async ([, end, code], { host }) => {
    const app = host.start(`${syncSdk()}
    process.on('exit', () => startGpuSpan('farewell').end());
    ${HOLD_TWO} ${end}`);
    expect((await app.exited).code, app.output).toBe(code);
    expect(app.reports.held).toBe(true);
    expect(exportedNames(app)).toEqual(['generate', 'request', 'farewell']);
    expect(app.stderr.includes('the app broke')).toBe(code === 1);
    await until(() => host.pids().length === 0);
  },
);

test("the app's shutdown of its own batch processor waits for held spans", async ({ host }) => {
  const app = await host.run(
    `${syncSdk('BatchSpanProcessor')} ${HOLD_TWO} await processor.shutdown(); process.exit();`,
  );
  expect(exportedNames(app)).toEqual(['generate', 'request']);
  expect(app.reports.exported[0].joules).toBeGreaterThan(90);
});

test('a flush that is not awaited still happens at process.exit()', async ({ host }) => {
  const app = await host.run(`${syncSdk('BatchSpanProcessor')} ${HOLD_TWO} processor.forceFlush(); process.exit();`);
  expect(exportedNames(app)).toEqual(['generate', 'request']);
});
