import { PACKAGE_NAME } from './package-info.ts';

/** Something that keeps figures from being taken or trusted. */
export interface Problem {
  /** Stable and snake_case: match on this. */
  code: string;
  /** What is wrong and what to do about it. */
  message: string;
}

/** Every code with its remedy. docs/troubleshooting.md has a row for each, and a test keeps it so. */
export const REMEDIES = {
  library_not_found:
    'Install the NVIDIA driver, start the container with GPU access, or set libraryPath; with no GPU, try simulate.',
  koffi_unavailable:
    'Reinstall with optional dependencies on (Next.js: set serverExternalPackages), or reach an `otel-gpu serve` through socketPath.',
  driver_not_loaded: "Load the NVIDIA kernel driver, and check that the library is not the CUDA toolkit's stub.",
  driver_mismatch: 'Reboot, or reload the NVIDIA kernel modules, so that they match the library.',
  driver_error: 'Check nvidia-smi; a container that lost its GPU in a systemd reload needs a restart.',
  driver_hung: 'Check nvidia-smi and the kernel log for Xid errors; measuring resumes by itself.',
  driver_slow: 'Persistence mode (nvidia-persistenced) keeps it ready.',
  no_permission: 'Give this user or container access to the /dev/nvidia* devices.',
  gpu_lost: 'Reset the GPU or reboot, and check the kernel log for Xid errors.',
  no_devices: 'Compare the devices, vendors and *_VISIBLE_DEVICES settings with `nvidia-smi -L` or `lspci`.',
  unknown_device: 'Use an index or UUID from `nvidia-smi -L` or `otel-gpu doctor`, or a PCI address.',
  device_order_uncertain: 'Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or name the GPUs by UUID.',
  counter_dropped:
    "Energy comes from power readings instead. On hosts where reading is what spoils the counter, energySource: 'average_power' spares other readers too.",
  gpm_dropped: 'Activity is reported as busy time instead; check whether a profiler holds the GPU.',
  sensor_dropped: 'Its figures come from another sensor, or are left out, until it recovers; try a newer driver.',
  reset_advised: 'Drain the GPU and reset it with `nvidia-smi -r`, or reboot, and check the kernel log for Xid errors.',
  no_mig_instances:
    'Create an instance with `nvidia-smi mig`, or let this container see them (NVIDIA_MIG_MONITOR_DEVICES=all and CAP_SYS_ADMIN).',
  energy_unavailable: "Spans get no energy; if energySource is set, try 'auto'.",
  poller_missing: `Keep ${PACKAGE_NAME} out of the bundle (esbuild: external; Next.js: serverExternalPackages).`,
  poller_spawn_failed: 'Allow this process to start a child Node.js process, or set socketPath.',
  poller_exited: 'It is restarted by itself; if this repeats, run `otel-gpu doctor` and read the kernel log.',
  poller_unresponsive: 'It is replaced by itself; if this repeats, look for what stops or starves it.',
  poller_garbage: 'It is replaced by itself; if this repeats, look for what else writes to its stream.',
  poller_incompatible: 'Run the same release of this package in every process, on one kernel clock.',
  socket_unavailable: 'Start `otel-gpu serve --socket PATH` and check its /healthz and the permissions; this retries.',
  not_shared: 'This process has a private poller until it can rejoin, so shares may be counted twice across processes.',
  outage: 'Spans across the gap are partial or have no figures; look into the cause only if this repeats.',
  starting: 'Await ready() before work that must be measured.',
  disabled: 'Unset OTEL_SDK_DISABLED to measure.',
  invalid_variable: 'It is ignored.',
  options_differ: "The first registration's options stay in force; call shutdown() first to change them.",
  no_provider: 'Start an OpenTelemetry SDK, or set otlp: true.',
  cannot_attach: 'Wire it by hand with wrapSpanProcessor() and wrapSampler().',
  otlp_unused: 'What is registered stays in charge; drop the otlp option if that is intended.',
  otlp_failed: 'Check the OTEL_EXPORTER_OTLP_* variables and that the receiver is up.',
  not_in_servers: "If it runs on this machine's GPUs, list it in servers.",
  relay_conflict:
    "Use one of them for a GPU: what the library takes is missing from the relay's spans, and may be their work.",
  relay_late: "Raise --hold above the longest request and its sender's batch delay, and check that the clocks agree.",
  relay_refusing: 'Check the next hop; senders retry what is refused.',
  maybe_gateway: 'If it only forwards to another machine, list it in servers with local: false.',
  unlisted_route: 'If it is a model server, list it in servers.',
  calls_without_spans:
    'They are in the metrics alone; if their spans are on another provider, give tracerProvider an array.',
  runtime_unsupported: 'Run the application on Node.js 20 or later.',
  power_includes_cpu: "Its energy figures include the CPU's work.",
  pids_untrusted: 'Their figures still hold; a container needs --pid=host, or hostPID, for names.',
  callback_failed: 'The error was contained; mend the callback.',
  limit_reached: 'Look for spans that are never ended, or an exporter that is stuck.',
  too_many_labels: 'Further values are counted under _OTHER; use an attribute with fewer.',
  internal_error: 'The application is unaffected; please report this.',
} as const;

export type ProblemCode = keyof typeof REMEDIES;

/** `what` is a sentence without its full stop. */
export function problem(code: ProblemCode, what: string): Problem {
  return { code, message: `${what}. ${REMEDIES[code]}` };
}

export class ProblemError extends Error {
  readonly problem: Problem;

  constructor(cause: Problem) {
    super(cause.message);
    this.problem = cause;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : typeof error === 'string' ? error : 'an unknown error';
}

export function problemOf(error: unknown, fallback: ProblemCode): Problem {
  return error instanceof ProblemError ? error.problem : problem(fallback, messageOf(error));
}
