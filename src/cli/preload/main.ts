// `otel-gpu profile` has every Node process of its command load this, to forward spans with no change to their code.
import { join } from 'node:path';
import { delegateOf, onGlobalProviders, onProcessorAdded, partsOf, registered } from '../../otel/sdk/internals.ts';
import { RECORDING_FILE, RUN_DIR_VARIABLE } from '../../recording/format.ts';
import { standInForSdk } from './fallback.ts';
import { SpanForwarder } from './forwarder.ts';

const folder = process.env[RUN_DIR_VARIABLE];
if (folder) {
  const forwarder = new SpanForwarder(join(folder, RECORDING_FILE));
  const attached = new WeakSet<object>();
  const attach = (): void => {
    const provider = delegateOf(registered('trace'));
    if (!provider || attached.has(provider)) return;
    const processors = partsOf(provider)?.processors;
    if (!processors) {
      onProcessorAdded(provider, attach);
      return;
    }
    attached.add(provider);
    processors.push(forwarder);
  };
  onGlobalProviders('profile', attach);
  forwarder.watchRequests();
  await standInForSdk(forwarder);
}
