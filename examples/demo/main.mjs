import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connectToOllama, pretendModel } from './models.mjs';
import { startReceiver } from './receiver.mjs';
import { describeMetrics, describeTraces } from './report.mjs';
import { startService } from './service.mjs';
import { startGpu, startSdk } from './telemetry.mjs';

const USAGE = 'Usage: npm run demo [-- --ollama MODEL]';

// The first request has the GPU to itself. Then two chats and a document are in one batch, and share its energy.
const ALONE = { maxTokens: 64, question: 'Why do GPU sensors lag?' };
const OVERLAPPING = [
  { maxTokens: 96, question: 'How is energy split among requests?' },
  { maxTokens: 64, question: 'What limits token generation?' },
  { maxTokens: 16, question: 'Sum up this report.', document: 'The meters were read at noon. '.repeat(800) },
];
const PAUSE_MILLIS = 700;

function readArguments() {
  try {
    return parseArgs({ options: { ollama: { type: 'string' }, help: { type: 'boolean', short: 'h' } } }).values;
  } catch (error) {
    throw new Error(`${error.message}. ${USAGE}`);
  }
}

function introduce({ gpu, whySimulated }, model) {
  if (whySimulated) {
    console.log(`No usable NVIDIA GPU here (${whySimulated.code}), so every GPU figure below is SIMULATED.`);
  } else {
    const names = gpu.status().devices.map(({ index, name }) => `GPU ${index}, ${name}`);
    console.log(`Measuring ${names.join('; ')}.`);
  }
  if (model.url) {
    console.log(`Generating with ${model.name} on Ollama at ${model.url.origin}.`);
  } else if (whySimulated) {
    console.log('The model is pretend, and the simulated GPU works while it runs. For a real one: -- --ollama MODEL');
  } else {
    console.log("The demo's model is pretend and does not load the GPU: the figures show whatever else the card does.");
    console.log('For real load: npm run demo -- --ollama MODEL');
  }
}

async function ask(serviceUrl, request) {
  const response = await fetch(`${serviceUrl}/ask`, { method: 'POST', body: JSON.stringify(request) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
}

async function sendRequests(serviceUrl) {
  await sleep(PAUSE_MILLIS);
  const started = performance.now();
  await ask(serviceUrl, ALONE);
  // Paced by the model's own speed, so that the rest overlap however fast it is.
  const gapMillis = Math.min((performance.now() - started) / 4, PAUSE_MILLIS);
  await sleep(PAUSE_MILLIS);
  await Promise.all(OVERLAPPING.map((request, at) => sleep(at * gapMillis).then(() => ask(serviceUrl, request))));
  await sleep(PAUSE_MILLIS);
}

async function main() {
  const { ollama, help } = readArguments();
  if (help) return console.log(USAGE);

  const model = ollama === undefined ? await pretendModel() : await connectToOllama(ollama, process.env.OLLAMA_HOST);
  const source = await startGpu();
  introduce(source, model);
  await model.load?.();

  const receiver = await startReceiver();
  const alsoTo = process.env.OTEL_EXPORTER_OTLP_ENDPOINT;
  const sdk = startSdk(receiver.url, Boolean(alsoTo));
  const service = await startService(model);
  console.log(`Sending requests to ${service.url}/ask: one alone, then two chats and a long document together.`);
  console.log(`Exporting OTLP/HTTP to the demo's receiver at ${receiver.url}${alsoTo ? ` and to ${alsoTo}` : ''}.`);

  try {
    await sendRequests(service.url);
  } finally {
    service.close();
    model.close?.();
    await sdk.stop().catch((error) => {
      console.error(`An export failed: ${error.message || error.code}. Check OTEL_EXPORTER_OTLP_ENDPOINT.`);
      process.exitCode = 1;
    });
    receiver.close();
  }

  console.log(`\n${describeTraces(receiver.spans)}\n\n${describeMetrics(receiver.series)}`);
  for (const { code, message } of source.gpu.status().warnings) console.log(`\nWarning (${code}): ${message}`);
  await source.gpu.shutdown();
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
