// The scenes, with the spans that real clients were recorded making.
import { describe } from 'vitest';
import { withGpuSpan } from '../../src/index.ts';
import { play } from '../support/app/scenes.mjs';
import { CLIENTS, FORMS, recordingPath, scenesOf } from '../support/clients.ts';
import { faultsOf, type Outcome } from '../support/scene-faults.ts';
import { recordedCall, replay } from '../support/virtual/replay.ts';
import { request, startFetch, startHttp } from '../support/virtual/requests.ts';
import { expect, now, sleep, startApp, test, trueJoules, work } from '../support/virtual.ts';

const LOCAL = 'http://127.0.0.1:11434';
const BATCHING = 'http://127.0.0.1:8000';
const HOSTED = 'https://api.hosted.test:8443';
const options = { servers: [{ address: BATCHING, maxConcurrent: 20 }] };

describe.for(CLIENTS.map((client) => [client.args.join(' '), client] as const))('%s', ([, client]) => {
  const [whole, streamed] = FORMS.map((form) => recordedCall(recordingPath(client, form)));

  test.for(scenesOf(client))('$name', async (scene) => {
    const app = await startApp({ options });
    const requests: Outcome['requests'] = {};

    function ask({ model, millis, hosted, stream, crowded }) {
      const url = new URL(hosted ? HOSTED : crowded ? BATCHING : LOCAL);
      return replay((stream ? streamed : whole)(model, url), async ({ send, via }) => {
        const target = new URL(send, url).href;
        const start = now();
        const call = (via === 'http' ? startHttp : startFetch)(target);
        const headers = sleep(stream ? 0 : millis).then(() => {
          call.headers();
          call.chunk();
        });
        const answer = async () => {
          await Promise.all([hosted ? sleep(millis) : work(millis), headers]);
          requests[model] = { start, end: now() };
          call.end();
        };
        return { headers, end: scene.http ? request('POST', target, answer) : answer() };
      });
    }

    const workBeside = (millis: number) => withGpuSpan('beside', () => work(millis));
    await play(scene, { tracer: app.tracer, ask, workBeside });
    await sleep(2000);
    await app.flush();

    const counted = app.series('gpu.inference.energy').map(({ attributes, count, value }) => {
      return { model: attributes['gen_ai.request.model'], count, joules: value };
    });
    expect(faultsOf(scene, client, { spans: app.spans, requests, counted, exact: true }, trueJoules)).toEqual([]);
    expect(app.gpu.status().warnings).toEqual([]);
  });
});
