#!/usr/bin/env node
// Each command's code is loaded only when it runs, so that `mark` stays quick.
import { Option } from 'commander';
import { modeOption, numberBetween, parameter } from './arguments.ts';
import { command, program, withGpus } from './command.ts';
import { describeFailure } from './failure.ts';

const seconds = numberBetween(0, 3600, 'seconds');

withGpus(
  command(
    'profile',
    'run a program and report what it cost the GPU, stage by stage',
    'profile --label q4 --param batch=8 -- node app.js',
  ),
)
  .usage('[options] -- COMMAND...')
  .argument('<command...>', 'the program and its arguments; no shell is involved')
  .option('--warmup <seconds>', 'how long to record the idle baseline', seconds, 5)
  .option('--cooldown <seconds>', 'how long to record afterwards (default: as --warmup)', seconds)
  .option('--out <dir>', 'the folder to write to (default: a new one under otel-gpu-runs)')
  .option('--label <text>', 'names the variant; report averages the runs that share a label')
  .option('--param <key=value>', 'a setting to keep with the run; may be repeated', parameter)
  .passThroughOptions()
  .action(async (words, options) => (await import('./profile.ts')).profile(words, options));

command(
  'mark',
  'end the current stage of a profiled run and start another; does nothing outside one',
  'mark load-model',
)
  .argument('<name>', "the new stage's name")
  .action(async (name) => (await import('./mark.ts')).mark(name));

command(
  'report',
  'show one run, or compare several against the first',
  'report otel-gpu-runs/* --format svg > comparison.svg',
)
  .argument('<run...>', "a run's folder, its run.json, or a recording")
  .addOption(
    new Option('--format <format>', 'what to write to standard output')
      .choices(['table', 'markdown', 'csv', 'json', 'html', 'svg'])
      .default('table'),
  )
  .option('--by <param>', 'group the runs by this --param of theirs, and mark the cheapest')
  .option(
    '--fail-above <field=percent>',
    'exit 1 if a later variant is this much worse than the first, and not within noise; may be repeated',
    (text: string, earlier: string[] = []) => [...earlier, text],
  )
  .action(async (runs, options) => (await import('./report.ts')).report(runs, options));

withGpus(
  command(
    'serve',
    "export this host's GPU metrics, and show them on a live page",
    'serve --port 9464 --socket /run/otel-gpu/poller.sock',
  ),
)
  .option(
    '--port <number>',
    'the port for /, /metrics and /healthz; 0 picks a free one',
    numberBetween(0, 65_535, 'a port', true),
    9464,
  )
  .option('--host <address>', 'the address to listen on', '127.0.0.1')
  .option('--socket <path>', "be the host's poller, for applications that name this path in socketPath")
  .addOption(modeOption())
  .action(async (options) => (await import('./serve.ts')).serve(options));

withGpus(
  command('doctor', 'check what can be measured here, and how well', 'doctor --record my-card.jsonl --seconds 30'),
)
  .option('--json', 'write the findings as JSON')
  .option('--record <file>', 'save the raw readings, in the format of recording.jsonl')
  .option('--seconds <seconds>', 'how long to watch the sensors', numberBetween(1, 3600, 'seconds'), 4)
  .action(async (options) => (await import('./doctor.ts')).doctor(options));

// A reader such as `head` may leave early.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && stream === process.stdout) fail(error);
  });
}

function fail(error: unknown): void {
  const { message, exitCode } = describeFailure(error);
  process.stderr.write(`otel-gpu: ${message}\n`);
  process.exitCode = exitCode;
}

program.parseAsync().catch(fail);
