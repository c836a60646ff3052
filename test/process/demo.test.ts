import { expect, test } from '../support/index.ts';

const DEMO = 'examples/demo/main.mjs';

test('with no GPU, the demo says that it simulates, and prints what a backend receives', async ({ hostWith }) => {
  // A driver that fails to start, so that a real one on this machine is never found instead.
  const host = await hostWith({ initStatus: 9 });
  const demo = await host.startFile(DEMO).finished();

  expect(demo.stderr).toBe('');
  expect(demo.stdout.split('\n')[0]).toMatch(/driver_not_loaded.*SIMULATED/);
  expect(demo.stdout).not.toMatch(/NaN|undefined|Warning/);

  const generated = host.receiver.spans.filter((span) => span.name === 'generate');
  expect(generated).toHaveLength(4);
  expect(Math.max(...generated.map((span) => span.gpu['gpu.concurrency']))).toBeGreaterThan(1.5);
  for (const { traceId, gpu } of generated) {
    expect(gpu['gpu.simulated']).toBe(true);
    expect(gpu['gpu.energy.joules']).toBeGreaterThan(0);
    const [root, retrieve, generate] = demo.stdout.split(`trace ${traceId}\n`)[1].split('\n');
    expect(root).toMatch(/^POST \/ask/);
    expect(retrieve).toMatch(/^├─ retrieve .* s$/);
    expect(generate).toMatch(/^└─ generate .* \d+ % +\d+ % /);
    expect(generate).toContain(` ${gpu['gpu.energy.joules'].toFixed(1)} J`);
  }

  const document = generated.find(({ attributes }) => attributes['gen_ai.usage.input_tokens'] > 5000);
  expect(document.gpu['gpu.energy.allocation']).toBe('work');
  for (const { gpu } of generated) {
    expect(gpu['gpu.energy.prefill_joules'] > gpu['gpu.energy.decode_joules']).toBe(gpu === document.gpu);
    expect(demo.stdout).toMatch(new RegExp(` ${gpu['gpu.energy.prefill_joules'].toFixed(1)} J +\\d+\\.\\d J `));
  }

  expect(host.receiver.metric('gpu.inference.energy').count).toBe(generated.length);
  expect(demo.stdout).toMatch(/^gpu\.inference\.energy .* J in 4 calls$/m);
  expect(demo.stdout).toMatch(/^hw\.power .* W to \d+ W/m);
});
