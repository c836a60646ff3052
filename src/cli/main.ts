#!/usr/bin/env node
// Each command's code is loaded only when it runs, so that `mark` stays quick.
import { Option } from 'commander';
import { httpUrl, modeOption, numberBetween, parameter } from './arguments.ts';
import { command, program, withGpus } from './command.ts';
import { describeFailure, say } from './failure.ts';
import { guardOutput } from './output.ts';

const port = numberBetween(0, 65_535, 'a port', true);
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
  'mark generate --tokens 512',
)
  .argument('<name>', "the new stage's name")
  .option('--tokens <count>', 'how many tokens the new stage generates', numberBetween(0, 1e15, 'a whole number', true))
  .action(async (name, options) => (await import('./mark.ts')).mark(name, options));

command(
  'report',
  'show one run, or compare several against the first',
  'report otel-gpu-runs/* --format svg > comparison.svg',
)
  .argument('<run...>', "a run's folder, its run.json, or a recording; - is standard input")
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
  .action(async (paths, flags) => (await import('./report/in-thread.ts')).inThread({ kind: 'report', paths, flags }));

withGpus(
  command(
    'serve',
    "export this host's GPU metrics, and show them on a live page",
    'serve --port 9464 --socket /run/otel-gpu/poller.sock',
  ),
)
  .option('--port <number>', 'the port for /, /metrics and /healthz; 0 picks a free one', port, 9464)
  .option('--host <address>', 'the address to listen on', '127.0.0.1')
  .option('--socket <path>', "be the host's poller, for applications that name this path in socketPath")
  .addOption(modeOption())
  .action(async (options) => (await import('./serve.ts')).serve(options));

withGpus(command('top', "watch this host's GPUs, and the processes on them", 'top --once'))
  .option('--once', 'print one frame, as is done into a pipe')
  .option('--socket <path>', 'join the poller of an `otel-gpu serve --socket`')
  .action(async (options) => (await import('./top.ts')).top(options));

withGpus(
  command(
    'relay',
    "receive OTLP from any language, add this host's GPU figures to its spans, and pass it on",
    'relay --to http://collector:4318',
  ),
)
  .option('--to <url>', "the next hop's OTLP/HTTP address (default: OTEL_EXPORTER_OTLP_ENDPOINT)", httpUrl)
  .option('--grpc-port <number>', 'the port for OTLP/gRPC; 0 picks a free one', port, 4317)
  .option('--http-port <number>', 'the port for OTLP/HTTP and /healthz', port, 4318)
  .option('--host <address>', 'the address to listen on; there is no authentication', '127.0.0.1')
  .option(
    '--hold <seconds>',
    "how long model calls wait: more than the longest request and its sender's batch delay",
    numberBetween(0, 600, 'seconds'),
    30,
  )
  .action(async (options) => (await import('./relay.ts')).relay(options));

withGpus(
  command('doctor', 'check what can be measured here, and how well', 'doctor --record my-card.jsonl --seconds 30'),
)
  .option('--json', 'write the findings as JSON')
  .option('--record <file>', 'save the raw readings, in the format of recording.jsonl')
  .option('--seconds <seconds>', 'how long to watch the sensors', numberBetween(1, 3600, 'seconds'), 4)
  .action(async (options) => (await import('./doctor.ts')).doctor(options));

guardOutput();
program.parseAsync().catch((error) => {
  const { message, exitCode } = describeFailure(error);
  say(message);
  process.exitCode = exitCode;
});
