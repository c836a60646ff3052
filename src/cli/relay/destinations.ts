import { isOwnHost } from '../../calls/own-host.ts';
import { parseAddress } from '../../model/address.ts';
import { messageOf } from '../../model/problems.ts';
import type { StandardVariables } from '../../otel/export/standard-variables.ts';
import type { OtlpOptions } from '../../otel/settings.ts';
import { type Post, postTo } from '../../relay/forward/post.ts';
import { SIGNALS, type Signal } from '../../relay/otlp/shapes.ts';
import { Failure } from '../failure.ts';

export type Destinations = Partial<Record<Signal, URL>>;

export function destinationsOf(
  variables: StandardVariables,
  { endpoint }: OtlpOptions,
): Destinations & { traces: URL } {
  const destinations: Destinations = {};
  for (const signal of SIGNALS) {
    const url = variables.url(signal, endpoint);
    if (url) destinations[signal] = new URL(url);
  }
  const { traces } = destinations;
  // An exporter's default is the relay's own address.
  if (!traces) throw new Failure('say where to forward: give --to URL, or set OTEL_EXPORTER_OTLP_ENDPOINT');
  return { ...destinations, traces };
}

/** The variable that points an application at the relay is easily left set for the relay too. */
export function refuseLoop(destinations: Destinations, ports: readonly number[]): void {
  for (const { href, origin } of Object.values(destinations)) {
    const { host = '', port = 0 } = parseAddress(href) ?? {};
    if (ports.includes(port) && (host === 'localhost' || isOwnHost(host))) {
      throw new Failure(`${origin} is the relay itself: give --to the next hop, or move the relay to other ports`);
    }
  }
}

export async function postsTo(
  destinations: Destinations,
  { headers }: OtlpOptions,
): Promise<Partial<Record<Signal, Post>>> {
  const posts: Partial<Record<Signal, Post>> = {};
  try {
    for (const [signal, url] of Object.entries(destinations) as [Signal, URL][])
      posts[signal] = await postTo(url, signal, headers);
  } catch (error) {
    throw new Failure(`the headers for the next hop cannot be sent: ${messageOf(error)}`);
  }
  return posts;
}
