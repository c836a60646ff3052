// Real AI frameworks and clients, installed beside the packed package, against a mock model server.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, type TestContext } from 'vitest';
import { KIT_URL } from '../support/app.ts';
import { CLIENTS, FORMS, recordingPath, scenesOf } from '../support/clients.ts';
import type { Host } from '../support/host.ts';
import { expect, test } from '../support/index.ts';
import { faultsOf } from '../support/scene-faults.ts';
import { shareOf } from '../support/truth.ts';
import { type Step, stepsOf } from '../support/virtual/replay.ts';
import { expectUnchanged } from '../support/watching.ts';
import { FIXTURES, installed } from './support/install.ts';
import { ANSWER, startModelServer } from './support/model-server.ts';
import { tool } from './support/tools.ts';

const OWN = 'gpu.energy.joules';
const TOTAL = 'gpu.energy.subtree_joules';
const QUALITY = 'gpu.measurement.quality';
const MODE = process.env.FRAMEWORKS;
const TIMEOUT = { timeout: 300_000 };

const installation = installed(
  [
    '@ai-sdk/openai@4.0.133',
    '@ai-sdk/otel@1.0.185',
    '@anthropic-ai/sdk@1.25.0',
    '@arizeai/openinference-instrumentation-langchain@4.2.1',
    '@arizeai/openinference-instrumentation-openai@4.4.6',
    '@genkit-ai/compat-oai@1.42.0',
    '@grpc/grpc-js@1.14.7',
    '@hono/node-server@2.1.13',
    '@hono/otel@1.1.2',
    '@langchain/core@1.5.1',
    '@langchain/langgraph@1.7.5',
    '@langchain/ollama@1.3.1',
    '@langchain/openai@1.8.5',
    '@langfuse/langchain@5.11.1',
    '@langfuse/openai@5.11.1',
    '@langfuse/otel@5.11.1',
    '@mastra/core@1.85.0',
    '@mastra/observability@1.23.1',
    '@mastra/otel-bridge@1.5.4',
    '@opentelemetry/api@1.9.1',
    '@opentelemetry/instrumentation-http@0.223.3',
    '@opentelemetry/instrumentation-undici@0.33.0',
    '@opentelemetry/sdk-node@0.223.3',
    '@traceloop/instrumentation-langchain@0.27.0',
    'ai@7.0.185',
    'genkit@1.42.0',
    'hono@5.0.3',
    'ollama@0.6.4',
    'openai@7.79.0',
    'undici@6.29.2',
    'zod@4.6.7',
  ],
  join(FIXTURES, 'frameworks'),
);

const NO_REPORTING_HOME = { MASTRA_TELEMETRY_DISABLED: '1', MASTRA_OFFLINE: '1', LANGSMITH_TRACING: 'false' };

type Context = Pick<TestContext, 'skip' | 'onTestFinished'> & { host: Host };

async function start({ host, skip, onTestFinished }: Context, major: number, args: string[]) {
  const node = tool(`node${major}/bin/node`, 'nodes', skip);
  const [model, batching, gateway] = await Promise.all([host, host, undefined].map(startModelServer));
  for (const server of [model, batching, gateway]) onTestFinished(server.close);
  return host.startFile(join(FIXTURES, 'under.mjs'), {
    cwd: installation.folder,
    args: [node, ...args],
    env: { ...NO_REPORTING_HOME, KIT_URL, MODEL_URL: model.url, BATCHING_URL: batching.url, GATEWAY_URL: gateway.url },
  });
}

/** Each client runs on one release, or with FRAMEWORKS=all on every one. */
const RUNS = CLIENTS.flatMap((client) =>
  client.nodes
    .slice(0, MODE === 'all' ? undefined : 1)
    .map((major) => [client.args.join(' '), major, client, scenesOf(client)] as const),
);

/** Each span and request of a recording, with the name of the span in its context. */
function treeOf(steps: Step[]) {
  const nameOf = (number: number) => steps.find(({ start }) => start === number)?.name ?? number;
  const parts = steps.filter(({ start, send }) => start || send);
  return parts.map(({ name, send, via, under, byIds }) => [name ?? send, via, under && nameOf(under), byIds]).sort();
}

// Each has a card of its own, and mostly waits.
describe.concurrent('every call gets its own figures', () => {
  test.for(RUNS)('%s on Node %s', TIMEOUT, async ([, major, client, scenes], { host, skip, onTestFinished }) => {
    const app = await start({ host, skip, onTestFinished }, major, ['main.mjs', ...client.args]);
    app.tell('plan', { scenes, tries: MODE === 'record' ? 6 : 1 });
    const { reports } = await app.finished();

    for (const form of FORMS) {
      const path = recordingPath(client, form);
      if (MODE === 'record') writeFileSync(path, reports[form].map((step) => `${JSON.stringify(step)}\n`).join(''));
      expect(treeOf(reports[form]), form).toEqual(treeOf(stepsOf(readFileSync(path, 'utf8'))));
    }

    const faults = scenes.flatMap((scene) => {
      const { answers, uploaded, ...outcome } = reports[scene.name];
      expect(answers).toEqual(scene.calls.map(() => ANSWER));
      // Langfuse's processor drops the spans that it does not know, and must get the figures on those that it keeps.
      const figuresOf = (spans) => spans.filter(({ name }) => client.modelSpan.test(name)).map(joulesOf);
      if (uploaded) expect(figuresOf(uploaded).sort()).toEqual(figuresOf(outcome.spans).sort());
      return faultsOf(scene, client, outcome, (interval) => host.trueJoules(interval)).map(
        (fault) => `${scene.name}: ${fault}`,
      );
    });
    expect(faults).toEqual([]);
    const node = expect.stringMatching(`^${major}\\.`);
    expect(reports.status).toMatchObject({ node, state: 'running', warnings: [] });
  });
});

const joulesOf = ({ attributes }) => attributes[OWN];

describe.concurrent('Hono', () => {
  async function serve(context: Context, awaitStreamsMillis: number) {
    const { reports } = await (await start(context, 24, ['hono.mjs', String(awaitStreamsMillis)])).finished();
    return (route: string) => {
      const { answer, spans, request } = reports[route];
      expect(answer).toBe(ANSWER);
      const span = (name: string) => spans.find((each) => each.name === name);
      const server = spans.find(({ name }) => name.startsWith('GET /')).attributes;
      return { span, server, joules: context.host.trueJoules(request) };
    };
  }

  test('a total is whole, or marked partial where the answer outlasts its span', async ({
    host,
    skip,
    onTestFinished,
  }) => {
    const served = await serve({ host, skip, onTestFinished }, 0);
    const [awaited, passedOn, late] = ['awaited', 'passed-on', 'late'].map(served);
    expect(awaited.server[TOTAL]).toBeWithin(0.05, awaited.joules);
    expect(awaited.server[QUALITY]).toBeUndefined();
    expect(passedOn.server[TOTAL]).toBeLessThan(passedOn.joules / 2);
    expect(passedOn.server[QUALITY]).toBe('partial');
    expect(joulesOf(late.span('chat'))).toBeWithin(0.05, late.joules);
    expect(late.server[TOTAL]).toBeUndefined();

    const marked = served('marked');
    const works = ['late work', 'other work'].map(marked.span);
    for (const each of works) {
      expect(joulesOf(each)).toBeWithin(
        0.1,
        shareOf(each, works, (interval) => host.trueJoules(interval)),
      );
    }
  });

  test('with awaitStreamsMillis a total includes the streamed answer', async ({ host, skip, onTestFinished }) => {
    const { server, joules } = (await serve({ host, skip, onTestFinished }, 10_000))('passed-on');
    expect(server[TOTAL]).toBeWithin(0.05, joules);
    expect(server[QUALITY]).toBe('measured');
  });
});

test.concurrent.for([20, 22, 24])(
  'on Node %s, watching changes no request',
  async (major, { host, skip, onTestFinished }) => {
    const file = `watched-${major}.mjs`;
    cpSync(new URL('watched.mjs', KIT_URL), join(installation.folder, file));
    await expectUnchanged(host, await start({ host, skip, onTestFinished }, major, [file, 'undici']));
  },
);

describe.concurrent('with no framework', () => {
  let played = 0;

  /** The cases take the releases in turn. */
  async function play(context: Context, name: string) {
    const { reports } = await (await start(context, [20, 22, 24][played++ % 3], ['cases.mjs', name])).finished();
    const { value, spans, counted, requests, warnings } = reports.outcome;
    const trueJoules = (interval) => context.host.trueJoules(interval);
    return {
      value,
      counted,
      warnings,
      span: (spanName: string) => spans.find((span) => span.name === spanName),
      /** The joules of a model's request, when it had the card to itself or shared it with these others. */
      truth: (model: string, ...others: string[]) =>
        shareOf(
          requests[model],
          [model, ...others].map((each) => requests[each]),
          trueJoules,
        ),
    };
  }

  const naming = (option: string) => [expect.objectContaining({ message: expect.stringContaining(option) })];

  test('a model in the process, or one called by gRPC, is measured by its span', async ({
    host,
    skip,
    onTestFinished,
  }) => {
    const { span, counted, warnings } = await play({ host, skip, onTestFinished }, 'no request');
    const spans = ['awaited', 'blocking', 'marked', 'grpc'].map(span);
    for (const each of spans) expect(joulesOf(each), each.name).toBeWithin(0.05, host.trueJoules(each));
    expect(counted.map(({ count }) => count)).toEqual([1, 1, 1, 1]);
    expect(warnings).toEqual([]);
  });

  test('a request that no span covers takes its share, and is counted', async ({ host, skip, onTestFinished }) => {
    const { span, counted, truth } = await play({ host, skip, onTestFinished }, 'no span');
    expect(joulesOf(span('chat tiny'))).toBeWithin(0.05, truth('tiny', 'bare'));
    expect(counted.map(({ count }) => count)).toEqual([1, 1]);
    expect(counted.find(({ model }) => !model).joules).toBeWithin(0.05, truth('bare', 'tiny'));
  });

  test('a parent that is named by its ids gets the total', async ({ host, skip, onTestFinished }) => {
    const { span, truth } = await play({ host, skip, onTestFinished }, 'named parent');
    expect(span('app').attributes[TOTAL]).toBeWithin(0.05, truth('tiny'));
  });

  test('a gateway with `local: false` gets and takes nothing', async ({ host, skip, onTestFinished }) => {
    const { span, truth, counted, warnings } = await play({ host, skip, onTestFinished }, 'listed gateway');
    expect(joulesOf(span('chat gpt-4o'))).toBeUndefined();
    expect(joulesOf(span('chat tiny'))).toBeWithin(0.05, truth('tiny'));
    expect(counted).toMatchObject([{ model: 'tiny', count: 1 }]);
    expect(warnings).toEqual([]);
  });

  test('without it the gateway is measured, with one hint', async ({ host, skip, onTestFinished }) => {
    const { span, warnings } = await play({ host, skip, onTestFinished }, 'unlisted gateway');
    expect(joulesOf(span('chat gpt-4o'))).toBeGreaterThan(0);
    expect(warnings).toEqual(naming('local: false'));
  });

  test('a bare name counts under a model span, and elsewhere gives one hint', async ({
    host,
    skip,
    onTestFinished,
  }) => {
    const { span, truth, warnings } = await play({ host, skip, onTestFinished }, 'routes');
    for (const path of ['/v1/messages', '/v2/models/m/infer']) {
      expect(span(path).attributes[TOTAL], path).toBeWithin(0.05, truth(path));
    }
    expect(span('/generate').attributes[TOTAL]).toBeUndefined();
    expect(joulesOf(span('model span'))).toBeWithin(0.05, truth('m'));
    expect(warnings).toEqual(naming('servers'));
  });

  test('a bare name counts on a listed server', async ({ host, skip, onTestFinished }) => {
    const { span, truth, warnings } = await play({ host, skip, onTestFinished }, 'listed routes');
    for (const path of ['/completion', '/generate', '/embed']) {
      expect(span(path).attributes[TOTAL], path).toBeWithin(0.05, truth(path));
    }
    expect(warnings).toEqual([]);
  });

  test('the spans of a second tracer provider get figures when it is given', async ({ host, skip, onTestFinished }) => {
    const { span, truth, warnings } = await play({ host, skip, onTestFinished }, 'listed provider');
    expect(joulesOf(span('chat tiny'))).toBeWithin(0.05, truth('tiny'));
    expect(warnings).toEqual([]);
  });

  test('when it is not, its calls are counted, with a warning', async ({ host, skip, onTestFinished }) => {
    const { counted, truth, warnings } = await play({ host, skip, onTestFinished }, 'unlisted provider');
    expect(counted).toMatchObject([{ count: 1 }]);
    expect(counted[0].joules).toBeWithin(0.05, truth('tiny'));
    expect(warnings).toEqual(naming('tracerProvider'));
  });

  test('`measure()` around a model call has the total', async ({ host, skip, onTestFinished }) => {
    const { value, truth } = await play({ host, skip, onTestFinished }, 'measure');
    expect(value[TOTAL]).toBeWithin(0.05, truth('tiny'));
    expect(value['gpu.cost.subtree_amount']).toBeWithin(0.001, value[TOTAL] / 1e6);
  });
});
