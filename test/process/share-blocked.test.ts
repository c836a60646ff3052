import { expect, test } from '../support/index.ts';
import { fairShare, finishTogether, goTogether, startMember } from '../support/sharing.ts';

test('a process that is blocked for 10 s, or stopped, keeps its share and holds nobody up', async ({ host }) => {
  const blocked = startMember(host, "withGpuSpan('blocked', () => { report('in'); workBlocking(10_000, 400); })");
  const stopped = startMember(host, "await withGpuSpan('stopped', () => { report('in'); return told('end'); })");
  const other = startMember(
    host,
    `await told('work');
    await withGpuSpan('other', () => work(1500, 400));
    await trace.getTracerProvider().getDelegate().forceFlush();
    report('exported')`,
  );
  const apps = [blocked, stopped, other];
  await goTogether(apps);
  await Promise.all([blocked.reported('in'), stopped.reported('in')]);
  stopped.kill('SIGSTOP');
  other.tell('work');
  await other.reported('exported');
  // Had it waited for the stopped process, it would have left unmeasured.
  stopped.kill('SIGCONT');
  stopped.tell('end');
  await finishTogether(apps);

  const { spans } = host.receiver;
  expect(spans).toHaveLength(3);
  for (const span of spans) {
    expect(span.gpu['gpu.energy.joules']).toBeWithin(0.03, fairShare(host, span, spans));
    expect(span.gpu['gpu.measurement.quality']).toBe('shared');
  }
});
