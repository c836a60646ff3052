// Holds what came out of one of app/scenes.mjs against the truth.
import { parentName, type SCENES } from './app/scenes.mjs';
import { type Interval, shareOf } from './truth.ts';

const OWN = 'gpu.energy.joules';
const TOTAL = 'gpu.energy.subtree_joules';
const TOLERANCE = 0.05;
/** In real time, the test and the package each read the clock for themselves. This is 10 ms of the whole card. */
const JITTER = { millis: 10, joules: 4 };
export const ANSWER_TOKENS = 10;

export type Scene = (typeof SCENES)[number];

type Call = Scene['calls'][number];

export interface SceneSpan extends Interval {
  name: string;
  spanId: string;
  parentSpanId?: string;
  attributes: Record<string, unknown>;
}

export interface Outcome {
  spans: SceneSpan[];
  /** By model, from when its request was sent until its last byte. */
  requests: Record<string, Interval>;
  /** What the scene added to `gpu.inference.energy`. */
  counted: { model?: string; count: number; joules: number }[];
  /** The time was virtual. */
  exact?: boolean;
}

export interface Client {
  /** Matches the name of its model span, if it makes one. */
  modelSpan?: RegExp;
  /** That span is never active, so nothing but times shows which request is its own. */
  inactive?: boolean;
  /** Its spans are a trace of their own, so the application's span is not their ancestor. */
  newTrace?: boolean;
  /** Whether that span reports the tokens of a call. Default: it does. */
  tokens?(scene: Scene): boolean;
}

const isCaller = ({ name }: SceneSpan) => /^app\b/.test(name);
const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

/** One line for each figure that is wrong or missing. */
export function faultsOf(scene: Scene, client: Client, outcome: Outcome, trueJoules: (interval: Interval) => number) {
  const { spans, requests, counted, exact } = outcome;
  const faults: string[] = [];
  const check = (what: string, got: unknown, right: number | undefined) => {
    const near =
      typeof got === 'number' && Math.abs(got - right) <= Math.max(right * TOLERANCE, exact ? 0 : JITTER.joules);
    if (right === undefined ? got !== undefined : !near) faults.push(`${what} is ${got}, not ${right?.toFixed(1)}`);
  };
  const named = (name?: string) => spans.find((span) => span.name === name);
  const lineOf = (span?: SceneSpan): SceneSpan[] =>
    span ? [span, ...lineOf(spans.find(({ spanId }) => spanId === span.parentSpanId))] : [];

  const beside = named('beside');
  const running = scene.calls.flatMap(({ model, hosted }) => (hosted ? [] : [requests[model]])).concat(beside ?? []);
  const everything = sum(running.map((each) => shareOf(each, running, trueJoules)));
  const modelSpanOf = ({ model }: Call) =>
    spans.find(
      ({ name, attributes }) => client.modelSpan?.test(name) && JSON.stringify([name, attributes]).includes(model),
    );
  const endsOf = (call: Call) => [requests[call.model].end, modelSpanOf(call)?.end ?? 0].sort((a, b) => a - b);
  const endTogether = (a: Call, b: Call) =>
    scene.tied || (endsOf(a)[0] < endsOf(b)[1] + JITTER.millis && endsOf(b)[0] < endsOf(a)[1] + JITTER.millis);
  const callerOf = (call: Call) => lineOf(modelSpanOf(call)).find(isCaller);
  // Then a model span may go without its figures, but not get another's.
  const isAmbiguous = (call: Call) =>
    client.inactive &&
    scene.calls.some((other) => other !== call && callerOf(other) === callerOf(call) && endTogether(call, other));
  /** The spans whose totals are known, with the joules of each local call beneath them. */
  const totals = new Map<SceneSpan, number[]>();

  for (const call of scene.calls) {
    const joules = call.hosted ? undefined : shareOf(requests[call.model], running, trueJoules);
    const parent = named(parentName(scene, call));
    const modelSpan = modelSpanOf(call);
    if (client.modelSpan && !modelSpan) faults.push(`${call.model} has no model span`);
    const own = modelSpan?.attributes[OWN] as number | undefined;
    const shown = modelSpan && (own !== undefined || !isAmbiguous(call));
    if (shown) check(`${OWN} of ${call.model}`, own, joules);
    if (shown && own && (client.tokens?.(scene) ?? true)) {
      const perToken = modelSpan.attributes['gpu.energy.joules_per_token'];
      check(`joules per token of ${call.model}`, perToken, own / ANSWER_TOKENS);
    }
    // LangChain may start a span beneath another call's parent, and it is the true parent that must get the total.
    const around = shown ? lineOf(modelSpan).slice(1) : [];
    for (const span of [...around.filter((each) => !isCaller(each)), ...(client.newTrace ? [] : lineOf(parent))]) {
      totals.set(span, (totals.get(span) ?? []).concat(joules ?? []));
    }
    if (shown && joules && !counted.some(({ model }) => model?.endsWith(call.model))) {
      faults.push(`no metric names ${call.model}`);
    }
  }

  for (const [span, beneath] of totals) {
    check(`the total of ${span.name}`, span.attributes[TOTAL], beneath.length > 0 ? sum(beneath) : undefined);
  }
  if (beside) check('the work beside it', beside.attributes[OWN], everything);
  const shown = sum(spans.map(({ attributes }) => (attributes[OWN] as number) ?? 0));
  if (shown > everything * (1 + TOLERANCE)) faults.push(`spans show ${shown} J of ${everything.toFixed(1)}`);
  const count = sum(counted.map((each) => each.count));
  if (count !== running.length) faults.push(`the metrics count ${count} calls, not ${running.length}`);
  check('the energy in the metrics', sum(counted.map((each) => each.joules)), everything);
  return faults;
}
