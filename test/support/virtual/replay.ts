// Does to real spans what a client did in a recording of test/fixtures/frameworks, in the same order and turns.
import { readFileSync } from 'node:fs';
import { type Attributes, context, ROOT_CONTEXT, type Span, type SpanKind, trace } from '@opentelemetry/api';
import { sleep } from '../virtual.ts';

/** Spans are numbered as they start, and 0 stands for the caller's context. */
export interface Step {
  /** Milliseconds since the step before. With none, it is in the same turn. */
  wait?: number;
  start?: number;
  set?: number;
  end?: number;
  /** The path of a request. */
  send?: string;
  via?: 'fetch' | 'http';
  until?: 'headers' | 'end';
  /** The caller has its answer. */
  answer?: true;
  name?: string;
  kind?: SpanKind;
  attributes?: Attributes;
  /** The span in the context of a start or a request, if any. */
  under?: number;
  /** The context holds only that span's ids. */
  byIds?: true;
  /** The time is given, in whole milliseconds. */
  dated?: true;
}

export type Reply = Record<Step['until'], Promise<unknown>>;

export function stepsOf(recording: string): Step[] {
  return recording.split(/\r?\n/).flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** A recording's call, as made to this model and server. */
export function recordedCall(path: string) {
  const recording = readFileSync(path, 'utf8');
  return (model: string, { hostname, port }: URL) =>
    stepsOf(recording.replaceAll('MODEL', model).replaceAll('127.0.0.1', hostname).replaceAll('11111', port));
}

/** `send` makes a request in the active context. Resolves at the answer, which the last steps may follow. */
export function replay(steps: Step[], send: (step: Step) => Promise<Reply>) {
  const caller = context.active();
  const spans: Span[] = [];

  function contextOf({ under, byIds }: Step) {
    if (under === undefined) return ROOT_CONTEXT;
    if (under === 0) return caller;
    return byIds ? trace.setSpanContext(caller, spans[under].spanContext()) : trace.setSpan(caller, spans[under]);
  }

  async function play(answered: () => void) {
    let reply: Reply;
    for (const step of steps) {
      const { wait, name, kind, attributes } = step;
      if (wait !== undefined) await (wait > 0 && sleep(wait));
      const time = step.dated && new Date();
      if (step.start) {
        const options = { kind, attributes, startTime: time };
        spans[step.start] = trace.getTracer('client').startSpan(name, options, contextOf(step));
      }
      if (step.set && name) spans[step.set].updateName(name);
      if (step.set) spans[step.set].setAttributes(attributes ?? {});
      if (step.end) spans[step.end].end(time);
      if (step.send) reply = await context.with(contextOf(step), () => send(step));
      if (step.until) await reply[step.until];
      if (step.answer) answered();
    }
  }

  return new Promise<void>((resolve, reject) => play(resolve).catch(reject));
}
