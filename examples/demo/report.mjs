const TIMELINE_WIDTH = 20;
const SPARKLINE_WIDTH = 24;
const LEVELS = '▁▂▃▄▅▆▇█';
/** The attributes that tell one metric's series apart. */
const LABELS = [
  'hw.gpu.task',
  'hw.state',
  'error.type',
  'network.io.direction',
  'gpu.clock.domain',
  'gpu.throttle.reason',
  'gen_ai.request.model',
];

const percent = (ratio) => `${(ratio * 100).toFixed(0)} %`;
const joules = (value) => `${value.toFixed(1)} J`;
const watts = (value) => `${value.toFixed(0)} W`;
const FORMATS = {
  1: percent,
  J: joules,
  W: watts,
  s: (value) => `${value.toFixed(2)} s`,
  By: (value) => `${(value / 2 ** 30).toFixed(1)} GiB`,
  'By/s': (value) => `${(value / 1e9).toFixed(0)} GB/s`,
  Hz: (value) => `${(value / 1e6).toFixed(0)} MHz`,
  Cel: (value) => `${value.toFixed(0)} °C`,
};

const SPAN_COLUMNS = [
  ['in', 'gen_ai.usage.input_tokens', String],
  ['out', 'gen_ai.usage.output_tokens', String],
  ['SM util', 'gpu.sm.utilization', percent],
  ['bandwidth', 'gpu.memory.bandwidth.utilization', percent],
  ['power', 'gpu.power.mean_watts', watts],
  ['energy', 'gpu.energy.joules', joules],
  ['prefill', 'gpu.energy.prefill_joules', joules],
  ['decode', 'gpu.energy.decode_joules', joules],
];

/** A row given as a string is a heading, and takes no part in the widths. */
function table(rows, alignsRight) {
  const cells = rows.filter(Array.isArray);
  const width = (column) => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  const pad = (cell, column) => (alignsRight(column) ? cell.padStart(width(column)) : cell.padEnd(width(column)));
  return rows.map((row) => (Array.isArray(row) ? row.map(pad).join('  ').trimEnd() : row)).join('\n');
}

export function describeTraces(received) {
  if (received.length === 0) return 'No spans arrived.';
  const spans = received.toSorted((a, b) => a.startMillis - b.startMillis);
  const first = spans[0].startMillis;
  const last = Math.max(...spans.map((span) => span.endMillis));
  const place = (millis) => Math.round(((millis - first) / (last - first)) * (TIMELINE_WIDTH - 1));

  function rowsOf(span, branch, indent) {
    const { attributes, startMillis, endMillis } = span;
    const mark = 'gpu.measurement.quality' in attributes ? '█' : '─';
    const row = [
      branch + span.name,
      ' '.repeat(place(startMillis)) + mark.repeat(Math.max(1, place(endMillis) - place(startMillis))),
      FORMATS.s((endMillis - startMillis) / 1000),
      ...SPAN_COLUMNS.map(([, key, format]) => (key in attributes ? format(attributes[key]) : '')),
      attributes['gpu.skipped']
        ? `skipped: ${attributes['gpu.skipped']}`
        : (attributes['gpu.measurement.quality'] ?? ''),
    ];
    const children = spans.filter((child) => child.parentSpanId === span.spanId);
    const below = children.flatMap((child) =>
      child === children.at(-1)
        ? rowsOf(child, `${indent}└─ `, `${indent}   `)
        : rowsOf(child, `${indent}├─ `, `${indent}│  `),
    );
    return [row, ...below];
  }

  const roots = spans.filter((span) => !span.parentSpanId);
  const header = ['span', 'when', 'took', ...SPAN_COLUMNS.map(([title]) => title), 'quality'];
  const rows = roots.flatMap((root) => [
    `\n"${root.attributes['demo.question']}"  trace ${root.traceId}`,
    ...rowsOf(root, '', ''),
  ]);
  const simulated = spans.some((span) => span.attributes['gpu.simulated']);
  return [
    `Traces received: ${roots.length}${simulated ? ' (simulated GPU)' : ''}\n`,
    table([header, ...rows], (column) => column > 1 && column < header.length - 1),
    ...explain(spans.filter((span) => 'gpu.energy.joules' in span.attributes)),
  ].join('\n');
}

function explain(measured) {
  if (measured.length === 0) return [];
  const total = (key) => joules(measured.reduce((sum, span) => sum + span.attributes[key], 0));
  const lines = [
    `\nUtilisation and power are the GPU's while the span was open; energy is the span's own share.`,
    'Prefill is the part of that before the first token. While a long prompt is read, its call pays for nearly all.',
    `The shares add up to ${total('gpu.energy.joules')}. Charging each span for the whole GPU would give ${total('gpu.energy.window_joules')}.`,
  ];
  if (measured.some((span) => span.attributes['gpu.activity.source'] === 'busy_time')) {
    lines.push('On this GPU, SM util and bandwidth are both shares of time busy (gpu.activity.source is busy_time).');
  }
  return lines;
}

function sparkline(values) {
  const width = Math.min(values.length, SPARKLINE_WIDTH);
  const peak = Math.max(...values);
  return Array.from({ length: width }, (_, column) => {
    const value = values[Math.floor((column * values.length) / width)];
    return LEVELS[Math.round((value / peak) * (LEVELS.length - 1))];
  }).join('');
}

function metricRow({ name, unit, attributes, accumulates, values, count }) {
  // hw.status has a ratio's unit, but is a flag.
  const format = (name !== 'hw.status' && FORMATS[unit]) || String;
  const labels = ['hw.name', ...LABELS].flatMap((key) => attributes[key] ?? []).join(' ');
  const [least, most] = [format(Math.min(...values)), format(Math.max(...values))];
  if (accumulates) return [name, labels, `${format(values.at(-1))} ${count ? `in ${count} calls` : 'in all'}`];
  return least === most ? [name, labels, most] : [name, labels, `${least} to ${most}`, sparkline(values)];
}

export function describeMetrics(series) {
  if (series.length === 0) return 'No metrics arrived.';
  const simulated = series.some(({ attributes }) => attributes['gpu.simulated']);
  const names = new Set(series.map(({ name }) => name));
  const shown = series.filter(({ values }) => values.some((value) => value !== 0));
  const rows = shown.toSorted((a, b) => a.name.localeCompare(b.name)).map(metricRow);
  return [
    `Metrics received: ${names.size}${simulated ? ' (simulated GPU)' : ''}. Not shown: ${series.length - shown.length} series that stayed at 0.\n`,
    table(rows, () => false),
  ].join('\n');
}
