import { Engine, type EngineListener } from '../engine/engine.ts';
import { Processes } from '../engine/processes.ts';
import { realSurroundings } from '../engine/sources.ts';
import { now } from '../model/clock.ts';
import type { Problem } from '../model/problems.ts';
import { path } from '../options/parsers.ts';
import { DEFAULTS } from '../options/settings.ts';
import { readVariables } from '../options/variables.ts';
import type { Settings } from '../otel/settings.ts';
import { choosePoller, type PollerChoice } from '../poller/client/poller-choice.ts';
import type { GpuFlags } from './arguments.ts';
import { say } from './failure.ts';

/** A remedy names the library's options, which are flags or variables here. */
const FOR_COMMANDS = {
  'set libraryPath': 'give --library',
  'try simulate': 'try --simulate',
  'the devices, vendors and': 'the --devices, --vendors and',
  'if vendors or devices asks': 'if --vendors or --devices asks',
  "energySource: 'average_power'": 'OTEL_INSTRUMENTATION_GPU_ENERGY_SOURCE=average_power',
  energySource: 'OTEL_INSTRUMENTATION_GPU_ENERGY_SOURCE',
  socketPath: 'OTEL_INSTRUMENTATION_GPU_SOCKET_PATH',
  sysfsPath: 'OTEL_INSTRUMENTATION_GPU_SYSFS_PATH',
};

export function withFlags({ code, message }: Problem): Problem {
  const reworded = Object.entries(FOR_COMMANDS).reduce((text, [option, flag]) => text.replace(option, flag), message);
  return { code, message: reworded };
}

/** From the flags and, as in an application, the OTEL_INSTRUMENTATION_GPU_* variables. */
export function readSettings(flags: GpuFlags): { settings: Settings; warnings: Problem[] } {
  const variables = readVariables(process.env);
  const given = { ...DEFAULTS, ...variables.settings };
  const settings: Settings = {
    ...given,
    devices: flags.devices ?? given.devices,
    vendors: flags.vendors ?? given.vendors,
    simulate: flags.simulate ?? given.simulate,
    libraryPath: flags.library === undefined ? given.libraryPath : path(flags.library, '--library'),
  };
  return { settings, warnings: variables.warnings };
}

export function createEngine(
  flags: GpuFlags,
  onProblem: (problem: Problem) => void,
  poller?: PollerChoice,
  onProcesses?: EngineListener['onProcesses'],
): { engine: Engine; settings: Settings } {
  const { settings, warnings } = readSettings(flags);
  const engine = new Engine(
    { ...settings, serverDevices: [] },
    {
      onProcesses,
      onProblem(problem) {
        // This one explains a silence, so it cannot wait for the command's report.
        if (problem.code === 'driver_slow') say(problem.message);
        else onProblem(withFlags(problem));
      },
    },
    realSurroundings(settings, poller ?? choosePoller(settings)),
  );
  for (const warning of warnings) engine.warn(warning);
  return { engine, settings };
}

/** As `createEngine`, for a command that also shows who is on the GPUs. */
export function createHostEngine(
  flags: GpuFlags,
  onProblem: (problem: Problem) => void,
  poller?: PollerChoice,
): { engine: Engine; settings: Settings; processes: Processes } {
  const { engine, settings } = createEngine(flags, onProblem, poller, (lists) => processes.add(lists));
  const processes = new Processes(engine, now);
  return { engine, settings, processes };
}
