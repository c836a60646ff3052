import { expect, test } from 'vitest';
import { GpuInstrumentation } from '../../src/instrumentation.ts';
import { parseOptions } from '../../src/options/settings.ts';

const addressOf = (address: unknown) => parseOptions({ servers: [{ address }] }).servers[0].address;

test.for([
  ['localhost', 'localhost', undefined],
  [' LocalHost:11434 ', 'localhost', 11434],
  ['127.0.0.1:80', 'localhost', 80],
  ['0.0.0.0:8000', 'localhost', 8000],
  ['::1', 'localhost', undefined],
  ['0:0:0:0:0:0:0:1', 'localhost', undefined],
  ['[::1]:11434', 'localhost', 11434],
  ['http://[::1]:11434/', 'localhost', 11434],
  ['HTTP://Ollama:11434/v1/chat?x=1', 'ollama', 11434],
  ['https://user:secret@gpu.example.com./v1', 'gpu.example.com', 443],
  ['http://my_server', 'my_server', 80],
  ['vllm:8000/v1', 'vllm', 8000],
  ['FD00::2', 'fd00::2', undefined],
])('the server address %j is read as %s, port %s', ([text, host, port]) => {
  expect(addressOf(text)).toEqual({ host, port });
});

test.for([
  '11434',
  ':11434',
  'ollama:port',
  'ollama:99999',
  'ollama:0',
  'ollama 11434',
  'one,two',
  '*.internal',
  "'ollama'",
  'http://',
  'http:/ollama:11434',
  'http//ollama:11434',
  'unix:///run/ollama.sock',
])('the server address %j is refused, not misread', (text) => {
  expect(() => addressOf(text)).toThrow("servers[0].address must be 'host', 'host:port' or a URL");
});

test('letter case and spaces read as the clean form, and undefined as unset', () => {
  const typed = {
    spans: ' ALL ',
    energySource: 'Average_Power',
    devices: [0, ' 1', ' gpu-5D3c '],
    metricAttributes: [' tenant.id '],
    otlp: { endpoint: ' http://localhost:4318 ', protocol: 'HTTP/JSON' },
    libraryPath: ' libnvidia-ml.so ',
    idleWatts: undefined,
  };
  expect(parseOptions(typed)).toStrictEqual({
    spans: 'all',
    energySource: 'average_power',
    devices: [0, 1, 'gpu-5D3c'],
    metricAttributes: ['tenant.id'],
    otlp: { endpoint: 'http://localhost:4318', protocol: 'http/json' },
    libraryPath: 'libnvidia-ml.so',
  });
});

test.for([
  [null, 'the options must be an object'],
  [{ Simulate: true }, 'Simulate is not an option'],
  [{ enabled: 'false' }, 'enabled must be true or false'],
  [{ simulate: 'true' }, 'simulate must be true or false'],
  [{ spans: /infer/ }, "spans must be one of 'inference', 'all' or a function"],
  [{ spans: async () => false }, 'spans must be synchronous'],
  [{ devices: '0,1' }, 'devices must be an array'],
  [{ devices: [0, -1] }, 'devices[1] must be an index, a UUID'],
  [{ devices: [0.5] }, 'devices[0] must be'],
  [{ servers: ['ollama:11434'] }, 'servers[0] must be an object with any of address'],
  [{ servers: [{ devices: [0] }] }, 'servers[0] must be an object with an address or a model'],
  [{ servers: [{ host: 'ollama' }] }, 'servers[0].host is not an option'],
  [{ servers: [{ model: 'a', devices: [] }] }, 'servers[0].devices must be one GPU or more'],
  [{ servers: [{ model: 'a', maxConcurrent: 0 }] }, 'servers[0].maxConcurrent must be a whole number'],
  [{ pricePerKwh: Number.NaN }, 'pricePerKwh must be a number, 0 or more'],
  [{ pricePerGpuHour: Infinity }, 'pricePerGpuHour must be a number'],
  [{ idleWatts: '60' }, 'idleWatts must be a number'],
  [{ otlp: { endpoint: 'localhost:4318' } }, 'otlp.endpoint must be an http or https URL'],
  [{ otlp: { protocol: 'grpc' } }, "otlp.protocol must be one of 'http/protobuf', 'http/json'"],
  [{ otlp: { headers: new Headers({ key: 'value' }) } }, 'otlp.headers must be a plain object of strings'],
  [{ socketPath: true }, 'socketPath must be a path or false'],
  [{ libraryPath: ' ' }, 'libraryPath must be a non-empty string'],
  [{ tracerProvider: {} }, 'tracerProvider must be a TracerProvider'],
])('%o is refused with its cause', ([options, message]) => {
  expect(() => new GpuInstrumentation(options && { enabled: false, ...options })).toThrow(message);
});

const many = (length: number, entry: unknown) => Array.from({ length }, () => entry);

test.for([
  ['pollIntervalMillis', 5, 4.9, 'from 5 to 1000'],
  ['pollIntervalMillis', 1000, 1001, 'from 5 to 1000'],
  ['devices', many(256, 0), many(257, 0), 'at most 256'],
  ['servers', many(256, { model: 'a' }), many(257, { model: 'a' }), 'at most 256'],
  ['metricAttributes', many(16, 'key'), many(17, 'key'), 'at most 16'],
  ['socketPath', `/${'a'.repeat(102)}`, `/${'a'.repeat(103)}`, 'at most 103 bytes'],
])('%s is taken at its limit and refused past it', ([name, most, past, message]) => {
  expect(parseOptions({ [name]: most })).toEqual({ [name]: most });
  expect(() => parseOptions({ [name]: past })).toThrow(message);
});

test.for([
  { otlp: { headers: 'authorization=secret' } },
  { otlp: { headers: { authorization: 'secret', count: 1 } } },
  { otlp: { endpoint: 'user:secret@collector:4318' } },
  { otlp: 'https://user:secret@collector' },
  { servers: [{ address: 'http://user:secret@ollama:port' }] },
])('the error for %j does not repeat the secret', (options) => {
  expect(() => parseOptions(options)).toThrow(/^(?!.*secret).*must be/);
});
