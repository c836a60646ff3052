import { resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { realSurroundings } from '../engine/sources.ts';
import { PACKAGE_NAME, PACKAGE_VERSION } from '../model/package-info.ts';
import type { Problem } from '../model/problems.ts';
import { sdkDisabled } from '../options/variables.ts';
import { OtlpPipeline } from '../otel/export/otlp-pipeline.ts';
import { choosePoller } from '../poller/client/poller-choice.ts';
import { Relay } from '../relay/relay.ts';
import type { GpuFlags } from './arguments.ts';
import { Failure, say } from './failure.ts';
import { readSettings, withFlags } from './gpus.ts';
import { keepHeapTight } from './heap.ts';
import { destinationsOf, postsTo, refuseLoop } from './relay/destinations.ts';
import { listen, type Ports } from './relay/listeners.ts';

interface RelayFlags extends GpuFlags, Ports {
  to?: string;
  hold: number;
}

function onProblem(problem: Problem): void {
  say(`${withFlags(problem).message} [${problem.code}]`);
}

function meterProviderOf(pipeline: OtlpPipeline, hasDestination: boolean): MeterProvider {
  const wanted = sdkDisabled(process.env) ? [] : pipeline.variables.exporters('metrics');
  const unnamed = String(pipeline.resource.attributes['service.name']).startsWith('unknown_service');
  return new MeterProvider({
    resource: pipeline.resource.merge(resourceFromAttributes(unnamed ? { 'service.name': 'otel-gpu-relay' } : {})),
    readers: wanted
      .filter((name) => name !== 'otlp' || hasDestination)
      .map((name) => pipeline.createMetricReader(name)),
  });
}

export async function relay(flags: RelayFlags): Promise<void> {
  // Node.js takes an empty host, as from an unset variable, for every address.
  if (flags.host.trim() === '') throw new Failure('--host is empty; give an address, such as 127.0.0.1');
  keepHeapTight();
  const { settings, warnings } = readSettings(flags);
  const otlp = { ...settings.otlp, ...(flags.to && { endpoint: flags.to }) };
  let warn = onProblem;
  const pipeline = new OtlpPipeline();
  pipeline.configure(otlp, (warning) => warn(warning));
  const destinations = destinationsOf(pipeline.variables, otlp);
  refuseLoop(destinations, [flags.grpcPort, flags.httpPort]);

  const options = { settings, holdMillis: 1000 * flags.hold, posts: await postsTo(destinations, otlp), onProblem };
  const service = new Relay(options, realSurroundings(settings, choosePoller(settings)));
  warn = (warning) => service.engine.warn(warning);
  for (const warning of warnings) warn(warning);
  const listeners = await listen(service, flags);
  const metrics = meterProviderOf(pipeline, destinations.metrics !== undefined);
  service.useMeter(metrics.getMeter(PACKAGE_NAME, PACKAGE_VERSION));
  // A second signal must not cut the last spans off; the ending is bounded as it is.
  const stopped = new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
  service.start();
  await Promise.race([service.engine.ready(), stopped]);
  const gpu = settings.simulate ? ', with a SIMULATED GPU' : '';
  say(
    `relaying gRPC at ${listeners.grpc} and HTTP at http://${listeners.http}/ to ${destinations.traces.origin}${gpu}`,
  );

  await stopped;
  listeners.close();
  const droppedBefore = service.health().spans.dropped;
  await service.settle();
  await service.drain();
  await pipeline.inHurry(() => [metrics.shutdown()]);
  listeners.destroy();
  await service.engine.stop();
  const dropped = service.health().spans.dropped - droppedBefore;
  if (dropped > 0) throw new Failure(`the next hop did not take the last ${dropped} spans`);
}
