import type { ActivitySource } from '../../model/sensor-choice.ts';
import type { Run } from '../../recording/run.ts';
import { gpuName, INCOMPLETE, inWords, quantity, runTitle, SIMULATED } from '../charts/captions.ts';
import { rowsWith } from '../charts/comparison-chart.ts';
import { MEAN_SECONDS } from '../charts/live-chart.ts';
import type { Curves } from '../charts/plot.ts';
import { commandLine, SOURCE_NAMES, settingsOf } from '../columns.ts';
import { COMPARED, type Comparison, findingsOf, HEADINGS, noticesOf, type Variant } from '../comparison.ts';
import { documentOf } from './document.ts';
import { html, type Markup } from './markup.ts';
import { comparisonTable, stageTable, verdicts } from './tables.ts';

const ACTIVITY_NAMES: Record<ActivitySource, string> = {
  gpm: 'the performance counters of the SMs and memory',
  busy_time: 'the share of time that any kernel ran',
};

const OPEN_NOTICES = 3;

/** A run can have a warning for each of hundreds of stages, which must not push its figures off the screen. */
function notices(messages: string[], open = OPEN_NOTICES): Markup {
  const all = [...new Set(messages)].map((message) => html`<p class="notice">${message}</p>`);
  if (all.length <= open + 1) return html`${all}`;
  return html`${all.slice(0, open)}<details><summary>${all.length - open} more warnings</summary>${all.slice(open)}</details>`;
}

/** A term with no value is left out. */
function definitions(kind: string, terms: [string, string[]][]): Markup {
  const items = terms
    .filter(([, values]) => values.length > 0)
    .map(
      ([term, values]) =>
        html`<dt>${term}</dt><dd>${values.map((value, at) => html`${at > 0 && html`<br>`}${value}`)}</dd>`,
    );
  return html`<dl class="${kind}">${kind === 'tiles' ? items.map((item) => html`<div>${item}</div>`) : items}</dl>`;
}

/** A chart with `controls` takes keys too, which they describe. */
function figure(description: string, controls?: Markup): Markup {
  const role = controls ? html`role="application" tabindex="0" aria-describedby="help"` : html`role="img"`;
  return html`<figure>
<div class="chart"><div id="chart" ${role} aria-label="${description}"></div></div>
<figcaption>${controls}<button id="save-png">Save as PNG</button><button id="save-svg">Save as SVG</button></figcaption>
</figure>`;
}

function warningsOf({ complete, exitCode, warnings }: Run): string[] {
  return [
    ...(complete ? [] : [INCOMPLETE]),
    ...(exitCode ? [`The command exited with code ${exitCode}.`] : []),
    ...warnings.map(inWords),
  ];
}

function facts(run: Run): Markup {
  const cards = run.devices.map(
    (device) => `${gpuName(device)}: ${device.name}${device.driverVersion ? `, driver ${device.driverVersion}` : ''}`,
  );
  const { watts, seconds } = run.baseline ?? {};
  return definitions('facts', [
    ['Command', [commandLine(run)]],
    ['Started', [run.startedAt]],
    ['Exit code', run.exitCode === undefined ? [] : [String(run.exitCode)]],
    ['Parameters', settingsOf(run)],
    ['Cards', cards],
    ['Idle baseline', quantity(watts, `W over ${quantity(seconds, 's')[0]}`)],
    ['Energy from', run.energySource ? [SOURCE_NAMES[run.energySource]] : []],
    ['Activity from', run.activitySource ? [ACTIVITY_NAMES[run.activitySource]] : []],
  ]);
}

export function reportHtml(run: Run, curves: Curves): string {
  const { total } = run;
  const tiles = definitions('tiles', [
    ['Time', quantity(total.seconds, 's')],
    ['Energy', quantity(total.joules, 'J')],
    ['Above idle', quantity(total.aboveIdleJoules, 'J')],
    ['Mean power', quantity(total.meanWatts, 'W')],
    ['Peak power', quantity(total.peakWatts, 'W')],
    ['Energy per token', quantity(total.joulesPerToken, 'J')],
  ]);
  const controls = html`<span id="help" class="muted">To zoom, drag the slider’s ends, pinch, or scroll with Ctrl held; short stages get their labels as you do. By keyboard, ← and → move the readout (faster with Shift), Page Up and Page Down go from stage to stage, + and − zoom, and 0 shows all.</span><button id="reset">Reset zoom</button>`;
  const body = html`${notices([...(run.simulated ? [SIMULATED] : []), ...warningsOf(run)])}
${tiles}
${figure('Power, clocks, temperature and utilisation over the run', controls)}
<h2>Stages</h2>
${stageTable(run)}
<h2>Run</h2>
${facts(run)}`;
  return documentOf(runTitle(run), body, { page: 'report', run, curves });
}

function variantFacts({ name, commands, parameters, cards }: Variant): Markup {
  const terms = definitions('facts', [
    ['Command', commands],
    ['Parameters', parameters],
    ['Cards', cards],
  ]);
  return html`<h2>${name}</h2>${terms}`;
}

export function comparisonHtml(comparison: Comparison): string {
  const { variants, rows, by } = comparison;
  const simulated = variants.some(({ runs }) => runs.some((run) => run.simulated));
  const warnings = variants.flatMap(({ name, runs }) =>
    runs.flatMap(warningsOf).map((message) => `${name}: ${message}`),
  );
  const tables = COMPARED.filter((each) => rowsWith(rows, each).length > 0).map(
    (each) => html`<h2>${HEADINGS[each]}</h2>${comparisonTable(comparison, each)}`,
  );
  const body = html`${notices(simulated ? [SIMULATED] : [])}
${findingsOf(comparison).map((finding) => html`<p><b>${finding}</b></p>`)}
${!by && verdicts(comparison)}
${notices(noticesOf(comparison), Infinity)}
${notices(warnings)}
${figure(by ? `Energy and speed against ${by.parameter}` : 'The variants side by side, by stage')}
${tables}
${variants.map(variantFacts)}`;
  return documentOf('Runs compared', body, { page: 'comparison', comparison });
}

export function liveHtml(): string {
  const body = html`<p><span id="status" role="status">Connecting</span><b id="age"></b></p>
<div id="notices"></div>
<div id="gpus"></div>
<p class="muted">Faint lines are raw readings, which flicker on a healthy card. Bold lines are their mean over ${MEAN_SECONDS} s. A break is a time with no readings. A claim is a measured span that holds a share of the GPU now.</p>`;
  return documentOf('GPUs on this host', body, { page: 'live' });
}
