import type { RequestListener } from 'node:http';
import type { Engine } from '../../engine/engine.ts';
import { messageOf } from '../../model/problems.ts';
import { liveHtml } from '../../report/pages/html.ts';
import { withFlags } from '../gpus.ts';
import type { LiveFeed } from '../live-feed.ts';
import type { PrometheusReader } from './prometheus.ts';

type Answer = [status: number, type: string, body: string];

export function routes(engine: Engine, prometheus: PrometheusReader, feed: LiveFeed): RequestListener {
  const answer = async (method: string | undefined, target: string): Promise<Answer> => {
    if (method !== 'GET' && method !== 'HEAD') return [405, 'text/plain', 'Only GET is served.\n'];
    const [path, query] = target.split('?');
    switch (path) {
      case '/':
        return [200, 'text/html', liveHtml()];
      case '/metrics':
        return [200, 'text/plain; version=0.0.4', await prometheus.scrape()];
      case '/live.json':
        return [
          200,
          'application/json',
          JSON.stringify(feed.since(Number(new URLSearchParams(query).get('since')) || 0)),
        ];
      case '/healthz': {
        const { reason, warnings, ...rest } = engine.status();
        const status = { ...rest, reason: reason && withFlags(reason), warnings: warnings.map(withFlags) };
        return [status.state === 'running' ? 200 : 503, 'application/json', `${JSON.stringify(status)}\n`];
      }
      default:
        return [404, 'text/plain', 'Not found. There are /, /metrics and /healthz.\n'];
    }
  };
  return async (request, response) => {
    const [status, type, body] = await answer(request.method, request.url ?? '/').catch(
      (error): Answer => [500, 'text/plain', `${messageOf(error)}\n`],
    );
    response.writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-store' }).end(body);
  };
}
