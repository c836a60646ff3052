// The source of dashboards/*.json. After a change: npx tsx deploy/grafana/generate.ts
import * as bargauge from '@grafana/grafana-foundation-sdk/bargauge';
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as tempo from '@grafana/grafana-foundation-sdk/tempo';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

const PROMETHEUS = { type: 'prometheus', uid: 'prometheus' };
const TEMPO = { type: 'tempo', uid: 'tempo' };

type Query = [expr: string, legend: string];

const target = ([expr, legend]: Query, at = 0) =>
  new prometheus.DataqueryBuilder().refId('ABCD'.charAt(at)).expr(expr).legendFormat(legend);

const traceql = (query: string) => new tempo.DataqueryBuilder().refId('A').queryType('traceql').query(query);

const emptyGraph = (title: string, unit: string) =>
  new timeseries.PanelBuilder()
    .title(title)
    .unit(unit)
    .min(0)
    .span(8)
    .height(8)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true));

/** Each figure is a query of its own, so a sensor that a card lacks takes away only its own line. */
const graph = (title: string, unit: string, ...queries: Query[]) =>
  emptyGraph(title, unit)
    .datasource(PROMETHEUS)
    .targets(queries.map((query, at) => target(query, at).range()));

const bars = (title: string, unit: string, query: Query) =>
  new bargauge.PanelBuilder()
    .title(title)
    .unit(unit)
    .min(0)
    .span(6)
    .height(7)
    .orientation(common.VizOrientation.Horizontal)
    .namePlacement(common.BarGaugeNamePlacement.Top)
    .colorScheme(new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.PaletteClassic))
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .datasource(PROMETHEUS)
    .withTarget(target(query).instant());

const pick = (name: string, series: string, label: string) =>
  new dashboard.QueryVariableBuilder(name)
    .datasource(PROMETHEUS)
    .query(`label_values(${series}, ${label})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged);

/** "All" also matches the series that lack the label. */
const pickAny = (name: string, series: string, label: string) =>
  pick(name, series, label).multi(true).includeAll(true).allValue('.*').current({ text: 'All', value: '$__all' });

const board = (uid: string, title: string) =>
  new dashboard.DashboardBuilder(title)
    .uid(uid)
    .tags(['gpu'])
    .time({ from: 'now-30m', to: 'now' })
    .refresh('30s')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(
      new dashboard.DashboardLinkBuilder('GPU')
        .type(dashboard.DashboardLinkType.Dashboards)
        .tags(['gpu'])
        .keepTime(true),
    )
    .annotation(
      new dashboard.AnnotationQueryBuilder()
        .name('Experiments')
        .datasource(PROMETHEUS)
        .iconColor('purple')
        .expr('group by (experiment_name) (gpu_poller_up{experiment_name!=""})')
        .titleFormat('{{experiment_name}}')
        .step('30s'),
    );

const rate = (series: string) => `rate(${series}[$__rate_interval])`;

function overview() {
  const of = (metric: string, more = '') => `${metric}{host_name=~"$host", hw_id=~"$gpu"${more && `, ${more}`}}`;
  // An application's SDK repeats a gauge's last value for ever, and several processes may report one card.
  const readable = 'and on (job, instance, hw_id) hw_status{hw_state="failed"} == 0';
  const card = (series: string, legend = '', by = ''): Query => [
    `max by (host_name, hw_name, hw_id${by && `, ${by}`}) (${series} ${readable})`,
    `{{host_name}} {{hw_name}} ${legend}`.trim(),
  ];
  const byProcess = (title: string, unit: string, series: string) =>
    graph(title, unit, [
      `topk(10, max by (host_name, hw_id, process_pid, process_executable_name) (${series}))`,
      '{{process_executable_name}} {{process_pid}} {{host_name}}',
    ]).noValue('None, or otel-gpu serve is not running');
  const cpu = (filter: string) => `sum(${rate(`system_cpu_time_seconds_total${filter}`)})`;
  const cards = new table.PanelBuilder()
    .title('GPUs')
    .span(24)
    .height(5)
    .datasource(PROMETHEUS)
    .withTarget(
      target([`group by (host_name, hw_name, hw_model, hw_id, hw_state) (${of('hw_status')} == 1)`, ''])
        .instant()
        .format(prometheus.PromQueryFormat.Table),
    )
    .withTransformation({ id: 'organize', options: { excludeByName: { Time: true, Value: true } } });

  return board('gpu-overview', 'GPU overview')
    .withVariable(pickAny('host', 'hw_status', 'host_name'))
    .withVariable(pickAny('gpu', 'hw_status{host_name=~"$host"}', 'hw_id'))
    .withPanel(cards)
    .withPanel(
      graph(
        'Activity',
        'percentunit',
        card(rate(of('gpu_busy_time_seconds_total')), 'busy'),
        card(of('gpu_sm_utilization_ratio', 'gpu_activity_source="gpm"'), 'SMs'),
        card(of('gpu_tensor_utilization_ratio'), 'tensor cores'),
      ).description('Busy is the share of time in which any kernel ran. The others need Hopper or later.'),
    )
    .withPanel(
      graph(
        'Memory bandwidth',
        'percentunit',
        card(of('gpu_memory_bandwidth_utilization_ratio'), '{{gpu_activity_source}}', 'gpu_activity_source'),
      ).description('gpm: the share of peak bandwidth. busy_time: the share of time in which memory was accessed.'),
    )
    .withPanel(
      graph(
        'Memory',
        'bytes',
        card(of('hw_gpu_memory_usage_bytes'), 'used'),
        card(of('hw_gpu_memory_limit_bytes'), 'size'),
      ),
    )
    .withPanel(
      graph(
        'Power',
        'watt',
        card(rate(of('hw_energy_joules_total')), 'mean'),
        card(rate(of('gpu_energy_unattributed_joules_total')), 'unattributed'),
        card(of('gpu_power_limit_watts'), 'limit'),
      ),
    )
    .withPanel(graph('Temperature', 'celsius', card(of('hw_temperature_celsius'))))
    .withPanel(
      graph(
        'Time throttled',
        'percentunit',
        card(`${rate(of('gpu_throttle_time_seconds_total'))} > 0`, '{{gpu_throttle_reason}}', 'gpu_throttle_reason'),
      ).noValue('Not throttled'),
    )
    .withPanel(
      byProcess('Power by process', 'watt', rate(of('gpu_process_energy_joules_total'))).description(
        "An allocation: the card's power above idle, split by the processes' utilisation.",
      ),
    )
    .withPanel(byProcess('Activity by process', 'percentunit', of('gpu_process_utilization_ratio')))
    .withPanel(byProcess('Memory by process', 'bytes', of('gpu_process_memory_usage_bytes')))
    .withPanel(graph('SM clock', 'hertz', card(of('gpu_clock_frequency_hertz', 'gpu_clock_domain="sm"'))))
    .withPanel(
      graph("CPU of the Collector's host", 'percentunit', [`1 - ${cpu('{state="idle"}')} / ${cpu('')}`, 'busy']),
    )
    .withPanel(
      graph("Memory of the Collector's host", 'bytes', [
        'sum by (state) (system_memory_usage_bytes{state=~"used|cached|free"})',
        '{{state}}',
      ]),
    );
}

function pipeline() {
  const of = (metric: string, more = '') =>
    `${metric}{service_name="$service", experiment_name=~"$experiment"${more && `, ${more}`}}`;
  const stage = (part: string, by = 'span_name') => `sum by (${by}) (${rate(of(`span_duration_seconds_${part}`))})`;
  const call = (metric: string): Query => [
    `sum by (gen_ai_operation_name, gen_ai_request_model) (${rate(of(metric))})`,
    '{{gen_ai_operation_name}} {{gen_ai_request_model}}',
  ];
  // In TraceQL a missing attribute matches no pattern, so "All" needs a test of its own. That comes second, since
  // Tempo overlooks an || that has a constant on its left.
  const experiment = `(resource.experiment.name =~ "\${experiment:pipe}" || "\${experiment:pipe}" = ".*")`;
  const spans = (condition: string) => `{ resource.service.name = "$service" && ${experiment} && ${condition} }`;
  const joulesEachMinute = (title: string, attribute: string, by: string) =>
    emptyGraph(title, 'joule')
      .datasource(TEMPO)
      .withTarget(
        traceql(`${spans(`span.${attribute} != nil`)} | sum_over_time(span.${attribute}) by (${by})`)
          .metricsQueryType(tempo.MetricsQueryType.Range)
          .step('1m'),
      );
  const phase = (name: string, when: string) =>
    joulesEachMinute(
      `Energy of ${name}, each minute`,
      `gpu.energy.${name}_joules`,
      'span.gen_ai.request.model',
    ).description(`${when} the first token, by model. From sampled calls whose first token was seen, as in a stream.`);
  const total = 'gpu.energy.subtree_joules';
  const costliest = new table.PanelBuilder()
    .title('Costliest traces')
    .description('Tempo does not rank: this sorts the first 100 traces it finds. Raise "joules" until there are fewer.')
    .span(24)
    .height(12)
    .datasource(TEMPO)
    .withTarget(
      // Tempo compares a bare attribute only where it has the literal's type, and whole numbers are exported as ints.
      traceql(`${spans(`span.${total} + 0 > $joules`)} | select(span.gpu.cost.subtree_amount, span.tenant.id)`)
        .tableType(tempo.SearchTableType.Spans)
        .limit(100),
    )
    .withTransformation({
      id: 'convertFieldType',
      options: { conversions: [{ targetField: total, destinationType: 'number' }] },
    })
    .withTransformation({ id: 'sortBy', options: { sort: [{ field: total, desc: true }] } });

  return board('gpu-pipeline', 'GPU pipeline')
    .withVariable(pick('service', 'gpu_inference_energy_joules_count', 'service_name'))
    .withVariable(pickAny('experiment', 'gpu_poller_up{service_name="$service"}', 'experiment_name'))
    .withVariable(new dashboard.TextBoxVariableBuilder('joules').defaultValue('0').current({ text: '0', value: '0' }))
    .withPanel(graph('Mean time by stage', 's', [`${stage('sum')} / ${stage('count')}`, '{{span_name}}']))
    .withPanel(
      graph('95th percentile by stage', 's', [
        `histogram_quantile(0.95, ${stage('bucket', 'span_name, le')})`,
        '{{span_name}}',
      ]),
    )
    .withPanel(
      joulesEachMinute('Energy by stage, each minute', 'gpu.energy.joules', 'name').description(
        'From sampled spans only.',
      ),
    )
    .withPanel(graph('Power by model call', 'watt', call('gpu_inference_energy_joules_sum')))
    .withPanel(graph('GPU time by model call', 'percentunit', call('gpu_inference_time_seconds_total')))
    .withPanel(graph('Calls running or queued', 'short', [`sum(${of('gpu_inference_active')})`, 'calls']))
    .withPanel(phase('prefill', 'Up to').span(12))
    .withPanel(phase('decode', 'After').span(12))
    .withPanel(graph('Prefill: input tokens a second', 'short', call('gpu_inference_input_tokens_total')).span(12))
    .withPanel(graph('Decode: output tokens a second', 'short', call('gpu_inference_output_tokens_total')).span(12))
    .withPanel(costliest);
}

function models() {
  const filter = 'service_name=~"$service", experiment_name=~"$experiment"';
  const withTokens = ', gpu_inference_tokens_reported="true"';
  const [joules, calls, tokens, cost] = [
    'energy_joules_sum',
    'energy_joules_count',
    'output_tokens_total',
    'cost_total',
  ];
  const sum = (over: (series: string) => string, metric: string, more = '') =>
    `sum by ($by) (${over(`gpu_inference_${metric}{${filter}${more}}`)})`;
  const increase = (series: string) => `increase(${series}[$__range])`;
  const figures: [title: string, unit: string, of: (over: typeof rate) => string][] = [
    ['Joules per request', 'joule', (over) => `${sum(over, joules)} / (${sum(over, calls)} > 0)`],
    ['Joules per token', 'joule', (over) => `${sum(over, joules, withTokens)} / (${sum(over, tokens)} > 0)`],
    ['Cost per 1,000 requests', 'none', (over) => `1e3 * ${sum(over, cost)} / (${sum(over, calls)} > 0)`],
    ['Cost per million tokens', 'none', (over) => `1e6 * ${sum(over, cost, withTokens)} / (${sum(over, tokens)} > 0)`],
  ];
  const totals = [
    ['Requests', 'short', calls],
    ['Tokens', 'short', tokens],
    ['Energy', 'joule', joules],
    ['Cost', 'none', cost],
  ] as const;

  const result = board('gpu-models', 'GPU model comparison')
    .withVariable(
      new dashboard.CustomVariableBuilder('by')
        .values('model : gen_ai_request_model,tenant : tenant_id,experiment : experiment_name')
        .current({ text: 'model', value: 'gen_ai_request_model' }),
    )
    .withVariable(pickAny('service', 'gpu_inference_energy_joules_count', 'service_name'))
    .withVariable(pickAny('experiment', 'gpu_inference_energy_joules_count', 'experiment_name'));
  for (const [title, unit, of] of figures) result.withPanel(bars(title, unit, [of(increase), '{{$by}}']));
  for (const [title, unit, of] of figures) result.withPanel(graph(title, unit, [of(rate), '{{$by}}']).span(6));
  for (const [title, unit, metric] of totals) result.withPanel(bars(title, unit, [sum(increase, metric), '{{$by}}']));
  return result;
}

function bill() {
  const of = (metric: string, more = '') => `${metric}{host_name=~"$host"${more}}`;
  // Unlike increase(), this does not extrapolate, and counts the calls before a series' first sample.
  const growth = (series: string) => {
    const last = `last_over_time(${series}[$__range])`;
    return `${last} - (last_over_time(${series}[1d] offset $__range) or 0 * ${last})`;
  };
  const named = (name: string, series: string) => `label_replace(${series}, "tenant_id", "${name}", "tenant_id", "")`;
  const tenants = (over: typeof rate, metric: string) =>
    named('(no tenant)', `sum by (tenant_id) (${over(of(`gpu_inference_${metric}`))})`);
  // Each run of serve reports its own stretch of time, whereas applications report the same one.
  const cards = (over: typeof rate, metric: string) =>
    `sum(sum by (hw_id) (${over(of(metric, ', job="otel-gpu"'))}) or max by (hw_id) (${over(of(metric))}))`;
  const withRest = (over: typeof rate, metric: string, rest: string) =>
    `${tenants(over, metric)} or ${named('(unattributed)', cards(over, rest))}`;
  const cost = (over: typeof rate) => withRest(over, 'cost_total', 'gpu_cost_unattributed_total');
  const joules = withRest(growth, 'energy_joules_sum', 'gpu_energy_unattributed_joules_total');
  const byTenant = (title: string, unit: string, expr: string) => bars(title, unit, [expr, '{{tenant_id}}']);

  return board('gpu-bill', 'GPU bill')
    .withVariable(pickAny('host', 'hw_status', 'host_name'))
    .withPanel(
      byTenant('Bill', 'none', cost(growth))
        .description('Unattributed is idle time and other programs. It needs otel-gpu serve to have the same prices.')
        .span(12),
    )
    .withPanel(
      bars('Total', 'none', [`sum(${cost(growth)})`, 'tenants and unattributed']).description(
        "The cards' hours and kilowatt-hours at their prices.",
      ),
    )
    .withPanel(
      bars('Energy accounted for', 'percentunit', [
        `sum(${joules}) / ${cards(growth, 'hw_energy_joules_total')}`,
        "of the cards' own count",
      ]).description('Well under 100 %: an application does not export its metrics, or has long calls still open.'),
    )
    .withPanel(
      graph('Cost an hour', 'none', [`3600 * (${cost(rate)})`, '{{tenant_id}}'])
        .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal))
        .fillOpacity(60)
        .span(24),
    )
    .withPanel(byTenant('Kilowatt-hours', 'kwatth', `(${joules}) / 3.6e6`))
    .withPanel(byTenant('GPU time', 's', tenants(growth, 'time_seconds_total')))
    .withPanel(byTenant('Input tokens', 'short', tenants(growth, 'input_tokens_total')))
    .withPanel(byTenant('Output tokens', 'short', tenants(growth, 'output_tokens_total')));
}

/** The text of each file in dashboards/, by its name. */
export const DASHBOARDS = Object.fromEntries(
  Object.entries({ overview, pipeline, models, bill }).map(([name, make]) => {
    const built = make().build();
    const panels = built.panels?.map((panel, at) => ({ ...panel, id: at + 1 }));
    return [`${name}.json`, `${JSON.stringify({ ...built, panels }, null, 2)}\n`];
  }),
);
