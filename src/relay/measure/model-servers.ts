// The spans of vLLM, SGLang, TensorRT-LLM, TGI and Triton. Times are in milliseconds since the epoch.
import { SpanKind } from '../../calls/span.ts';
import type { ReceivedSpan } from '../otlp/read-spans.ts';

/** What a server says of a request, on the request's span or on one inside it. */
export interface Facts {
  /** It waited until then. */
  runsFrom?: number;
  firstTokenAt?: number;
  model?: string;
}

const SGLANG_REQUEST = /(^| )Req \S+$/;
const HUGGING_FACE_SERVICE = /^text[-_](generation|embeddings)[-_]/;
const DURATION = /^(\d+(?:\.\d+)?)(ns|µs|μs|us|ms|s)$/;
const UNIT_MILLIS: Record<string, number> = { ns: 1e-6, ms: 1, s: 1000 };

/** The facts of a server's span for one whole request, and nothing for any other span. */
export function requestFactsOf(span: ReceivedSpan): Facts | undefined {
  const { name, kind, attributes, start, end } = span;
  // Client libraries use the name `llm_request` too.
  if (name === 'llm_request' && kind === SpanKind.SERVER) {
    const [inference, prefill] = [latency(span, 'time_in_model_inference'), latency(span, 'time_in_model_prefill')];
    // vLLM's queue time leaves out the tokenising before it. TensorRT-LLM gives only that and the first token.
    const runsFrom = inference ? end - inference : start + (latency(span, 'time_in_queue') ?? 0);
    return { runsFrom, firstTokenAt: prefill ? runsFrom + prefill : firstTokenOf(span) };
  }
  // SGLang's own prefill and inference times include the queue, which only a span inside this one shows.
  if (attributes.module === 'sglang::request' && SGLANG_REQUEST.test(name)) return { firstTokenAt: firstTokenOf(span) };
  if (name === 'InferRequest' && kind === SpanKind.SERVER) return tritonFactsOf(span) ?? {};
  // TGI nests spans of the request's name, and only the outermost has its times.
  if (attributes.inference_time === undefined) return undefined;
  const [queue, inference] = [duration(attributes.queue_time), duration(attributes.inference_time)];
  if (queue === undefined || inference === undefined) return undefined;
  return { runsFrom: start + (duration(attributes.validation_time) ?? 0) + queue };
}

/** What a span inside a server's request says of it. */
export function innerFactsOf(span: ReceivedSpan): Facts | undefined {
  if (span.name === 'prefill_waiting') return { runsFrom: span.end };
  if (span.name === 'prefill_forward') return { runsFrom: span.start };
  return span.kind === SpanKind.SERVER ? tritonFactsOf(span) : undefined;
}

/** TGI has a span named `infer` for each step, which the rules for applications would take for marked work. */
export function isServersOwn({ resource, attributes }: ReceivedSpan): boolean {
  const names = [resource['service.name'], attributes['code.namespace']];
  return names.some((name) => typeof name === 'string' && HUGGING_FACE_SERVICE.test(name));
}

/** The same for the requests of one batch. Only vLLM names its process, so the sender's address counts too. */
export function batchOf({ resource }: ReceivedSpan, peer: string | undefined): string {
  const keys = ['service.name', 'service.instance.id', 'vllm.process_id', 'process.pid'];
  return [peer, ...keys.map((key) => resource[key])].join('/');
}

/** A request runs from the earliest of the times that its spans give, and the outermost of them names its model. */
export function mergeFacts(outer: Facts | undefined, inner: Facts): Facts {
  const runsFrom = Math.min(outer?.runsFrom ?? Infinity, inner.runsFrom ?? Infinity);
  return {
    runsFrom: runsFrom < Infinity ? runsFrom : undefined,
    firstTokenAt: outer?.firstTokenAt ?? inner.firstTokenAt,
    model: outer?.model ?? inner.model,
  };
}

function tritonFactsOf({ name, attributes, events, start }: ReceivedSpan): Facts | undefined {
  const model = attributes['triton.model_name'];
  const runsFrom =
    events.find((event) => event.name === 'COMPUTE_START')?.time ?? (name === 'compute' ? start : undefined);
  if (typeof model === 'string') return { runsFrom, model };
  return runsFrom === undefined ? undefined : { runsFrom };
}

function firstTokenOf(span: ReceivedSpan): number | undefined {
  const millis = latency(span, 'time_to_first_token');
  return millis ? span.start + millis : undefined;
}

/** It is given in seconds, and TensorRT-LLM's -1 means unknown. */
function latency({ attributes }: ReceivedSpan, name: string): number | undefined {
  const seconds = attributes[`gen_ai.latency.${name}`];
  return typeof seconds === 'number' && seconds >= 0 && seconds < Infinity ? 1000 * seconds : undefined;
}

/** As Rust prints one. */
function duration(text: unknown): number | undefined {
  const [, amount, unit = ''] = (typeof text === 'string' && DURATION.exec(text)) || [];
  return amount === undefined ? undefined : Number(amount) * (UNIT_MILLIS[unit] ?? 1e-3);
}
