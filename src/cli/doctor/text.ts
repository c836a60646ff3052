import type { Problem } from '../../model/problems.ts';
import { formatNumber, SOURCE_NAMES } from '../../report/columns.ts';
import { textTable } from '../../report/text-report.ts';
import type { GpuFinding } from './findings.ts';

export interface Diagnosis {
  state: string;
  simulated: boolean;
  version: string;
  node: string;
  platform: string;
  libraryPath?: string;
  gpus: GpuFinding[];
  problems: Problem[];
}

const VERDICTS = {
  trusted: 'agrees with power',
  untested: 'could not be compared with power, which was never steady',
  doubted: 'disagrees with power',
  dropped: 'disagrees with power, and is not used',
};

const VERDICTS_ALONE = {
  trusted: 'advances',
  untested: 'advances, and there is no power sensor to compare it with',
  doubted: 'does not advance',
  dropped: 'reads what cannot be true, and is not used',
};

function processesText({ count, untrusted }: NonNullable<GpuFinding['processes']>): string {
  const listed = count === undefined ? 'does not list processes' : `lists ${count} process${count === 1 ? '' : 'es'}`;
  return `  The driver ${listed}.${untrusted ? ` None can be named, because ${untrusted}.` : ''}`;
}

function gpuText({
  index,
  name,
  uuid,
  driverVersion,
  dormant,
  processes,
  sensors,
  energySource,
  counter,
  shortestSpanMillis,
  driverCpu,
}: GpuFinding): string {
  const millis = (value: number | undefined): string => (value === undefined ? '' : `${formatNumber(value)} ms`);
  const percent = (share: number): string => `${(100 * share).toFixed(1)} %`;
  const rows = sensors.map((sensor) => [
    sensor.name,
    sensor.supported ? 'yes' : 'no',
    millis(sensor.periodMillis),
    millis(sensor.callMillis),
    millis(sensor.cpuMillis),
    `${sensor.lagAssumed ? '~' : ''}${millis(sensor.lagMillis)}`,
  ]);
  const powered = sensors.some((sensor) => sensor.supported && sensor.name.endsWith(' power'));
  const ratio = counter?.ratio === undefined ? '' : ` (their ratio is ${counter.ratio.toFixed(2)})`;
  const title = `GPU ${index}: ${name}, driver ${driverVersion ?? 'unknown'}, ${uuid}`;
  if (dormant) return `${title}\n  It is suspended, and reading it would wake it. Run this while it works.`;
  const lines = [
    title,
    textTable([['sensor', 'supported', 'updates every', 'call takes', 'of CPU', 'lag'], ...rows], 2).replace(
      /^/gm,
      '  ',
    ),
    counter && `  The energy counter ${(powered ? VERDICTS : VERDICTS_ALONE)[counter.verdict]}${ratio}.`,
    energySource &&
      `  Energy comes from ${SOURCE_NAMES[energySource]}. The shortest span worth trusting is ${shortestSpanMillis} ms.`,
    processes && processesText(processes),
    driverCpu &&
      `  These calls take about ${percent(driverCpu.claimed)} of a core while spans are open, and ${percent(driverCpu.resting)} while none is.`,
  ];
  return lines.filter(Boolean).join('\n');
}

export function diagnosisText({ simulated, version, node, platform, libraryPath, gpus, problems }: Diagnosis): string {
  const source = simulated
    ? 'SIMULATED: no real GPU was looked at.'
    : `NVML: ${libraryPath ?? (gpus.length > 0 ? 'not used' : 'not loaded')}`;
  const blocks = [
    `otel-gpu ${version}, Node.js ${node}, ${platform}\n${source}`,
    ...gpus.map(gpuText),
    gpus.length > 0 &&
      'A sensor shows its period and lag only while it changes, so run this under a varying load. ~ marks an assumed lag.',
    problems.map(({ code, message }) => `${code}: ${message}`).join('\n') || 'No problem found.',
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
