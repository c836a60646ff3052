// As much of OTLP's schema as it takes to read a span, and to reach every value that can nest.

export type Scalar = 'text' | 'id' | 'integer' | 'double' | 'boolean' | 'time';

export interface Field {
  /** As in JSON. */
  readonly name: string;
  readonly number: number;
  readonly type: Scalar | Shape;
  readonly repeated: boolean;
}

/** The known fields of one kind of message. */
export class Shape {
  readonly byNumber: (Field | undefined)[] = [];
  readonly byName = new Map<string, Field>();

  /** A type in brackets is repeated. */
  with(fields: Record<string, [number, Scalar | Shape | [Shape]]>): this {
    for (const [name, [number, given]] of Object.entries(fields)) {
      const repeated = Array.isArray(given);
      const field: Field = { name, number, type: repeated ? given[0] : given, repeated };
      this.byNumber[number] = field;
      this.byName.set(name, field);
    }
    return this;
  }

  field(name: string): Field {
    const field = this.byName.get(name);
    if (!field) throw new TypeError(`there is no field ${name}`);
    return field;
  }
}

const shape = (fields: Parameters<Shape['with']>[0]): Shape => new Shape().with(fields);

export const ANY_VALUE = new Shape();
export const KEY_VALUE = shape({ key: [1, 'text'], value: [2, ANY_VALUE] });
export const ARRAY_VALUE = shape({ values: [1, [ANY_VALUE]] });
ANY_VALUE.with({
  stringValue: [1, 'text'],
  boolValue: [2, 'boolean'],
  intValue: [3, 'integer'],
  doubleValue: [4, 'double'],
  arrayValue: [5, ARRAY_VALUE],
  kvlistValue: [6, shape({ values: [1, [KEY_VALUE]] })],
});

const attributesAt = (number: number): Shape => shape({ attributes: [number, [KEY_VALUE]] });

export const RESOURCE = attributesAt(1);
const SCOPE = attributesAt(3);

export const EVENT = attributesAt(3).with({ timeUnixNano: [1, 'time'], name: [2, 'text'] });
export const SPAN_STATUS = shape({ code: [3, 'integer'] });
export const SPAN = attributesAt(9).with({
  traceId: [1, 'id'],
  spanId: [2, 'id'],
  parentSpanId: [4, 'id'],
  name: [5, 'text'],
  kind: [6, 'integer'],
  startTimeUnixNano: [7, 'time'],
  endTimeUnixNano: [8, 'time'],
  events: [11, [EVENT]],
  links: [13, [attributesAt(4)]],
  status: [15, SPAN_STATUS],
});
export const SCOPE_SPANS = shape({ scope: [1, SCOPE], spans: [2, [SPAN]] });
export const RESOURCE_SPANS = shape({ resource: [1, RESOURCE], scopeSpans: [2, [SCOPE_SPANS]] });

function points(attributes: number, exemplars?: number): Shape {
  const point = attributesAt(attributes);
  if (exemplars) point.with({ exemplars: [exemplars, [shape({ filteredAttributes: [7, [KEY_VALUE]] })]] });
  return shape({ dataPoints: [1, [point]] });
}

const METRIC = shape({
  gauge: [5, points(7, 5)],
  sum: [7, points(7, 5)],
  histogram: [9, points(9, 8)],
  exponentialHistogram: [10, points(1, 11)],
  summary: [11, points(7)],
  metadata: [12, [KEY_VALUE]],
});
const SCOPE_METRICS = shape({ scope: [1, SCOPE], metrics: [2, [METRIC]] });
const SCOPE_LOGS = shape({ scope: [1, SCOPE], logRecords: [2, [attributesAt(6).with({ body: [5, ANY_VALUE] })]] });

export const SIGNALS = ['traces', 'metrics', 'logs'] as const;
export type Signal = (typeof SIGNALS)[number];

export const REQUESTS: Record<Signal, Shape> = {
  traces: shape({ resourceSpans: [1, [RESOURCE_SPANS]] }),
  metrics: shape({ resourceMetrics: [1, [shape({ resource: [1, RESOURCE], scopeMetrics: [2, [SCOPE_METRICS]] })]] }),
  logs: shape({ resourceLogs: [1, [shape({ resource: [1, RESOURCE], scopeLogs: [2, [SCOPE_LOGS]] })]] }),
};

export const PARTIAL_SUCCESS = shape({ rejectedSpans: [1, 'integer'], errorMessage: [2, 'text'] });
export const RESPONSE = shape({ partialSuccess: [1, PARTIAL_SUCCESS] });
