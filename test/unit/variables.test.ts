import { expect, test } from 'vitest';
import { readVariables, sdkDisabled, VARIABLE_PREFIX } from '../../src/options/variables.ts';

const read = (name: string, text: string) => readVariables({ [VARIABLE_PREFIX + name]: text });
const OLLAMA = { address: { host: 'ollama', port: 11434 } };

test.for([
  ['SPANS', ' All\r', { spans: 'all' }],
  ['ENERGY_SOURCE', '"AVERAGE_POWER"', { energySource: 'average_power' }],
  ['simulate', "' TRUE '", { simulate: true }],
  ['SIMULATE', '1', { simulate: true }],
  ['DEVICE_METRICS', 'Off', { deviceMetrics: false }],
  ['POLL_INTERVAL_MILLIS', ' "100" ', { pollIntervalMillis: 100 }],
  ['IDLE_WATTS', '0', { idleWatts: 0 }],
  ['PRICE_PER_KWH', '.25', { pricePerKwh: 0.25 }],
  ['PRICE_PER_GPU_HOUR', '2.50', { pricePerGpuHour: 2.5 }],
  ['GRAMS_CO2_PER_KWH', '4e2', { gramsCo2PerKwh: 400 }],
  ['DEVICES', '0, 1,', { devices: [0, 1] }],
  ['DEVICES', '0 GPU-5d3c', { devices: [0, 'GPU-5d3c'] }],
  ['DEVICES', '[0, "GPU-5d3c"]', { devices: [0, 'GPU-5d3c'] }],
  ['DEVICES', "'0','1'", { devices: [0, 1] }],
  ['METRIC_ATTRIBUTES', '"tenant.id", "User.Id"', { metricAttributes: ['tenant.id', 'User.Id'] }],
  ['METRIC_ATTRIBUTES', 'tenant.id;user.id', { metricAttributes: ['tenant.id', 'user.id'] }],
  ['SERVERS', `'[{"address": "http://Ollama:11434/v1"}]'`, { servers: [OLLAMA] }],
  ['SERVERS', '{"address":"ollama:11434"}', { servers: [OLLAMA] }],
  ['OTLP', 'True', { otlp: {} }],
  ['OTLP', '{"protocol":"http/json"}', { otlp: { protocol: 'http/json' } }],
  ['SOCKET_PATH', 'FALSE', { socketPath: false }],
  ['SOCKET_PATH', '"/run/My Gpu/socket"', { socketPath: '/run/My Gpu/socket' }],
  ['LIBRARY_PATH', ' /opt/nvml.so ', { libraryPath: '/opt/nvml.so' }],
  ['DEVICES', '', {}],
  ['SERVERS', '  ', {}],
  ['IDLE_WATTS', '""', {}],
] as const)('%s=%j reads as its clean form', ([name, text, settings]) => {
  expect(read(name, text)).toEqual({ settings, warnings: [] });
});

test.for([
  ['SPANS', 'some', "one of 'inference', 'all'"],
  ['SIMULATE', 'maybe', 'true or false'],
  ['SIMULATE', '"true', 'true or false'],
  ['POLL_INTERVAL_MILLIS', '50ms', "a number from 5 to 1000, not '50ms'"],
  ['PRICE_PER_KWH', '0,25', "not '0,25'"],
  ['PRICE_PER_KWH', '-1', '0 or more'],
  ['DEVICES', 'all', 'an index, a UUID'],
  ['SERVERS', "[{address: 'ollama'}]", 'not valid JSON'],
  ['SERVERS', '[{"adress": "ollama"}]', 'servers[0].adress is not an option'],
  ['OTLP', 'http://localhost:4318', 'true, false or { endpoint'],
  ['SOCKET_PATH', 'true', 'a path or false'],
  ['POLL_INTERVAL', '50', 'no such option'],
  ['TRACER_PROVIDER', 'mine', 'no such option'],
] as const)('%s=%j is ignored, with a warning that names the cause', ([name, text, cause]) => {
  const { settings, warnings } = read(name, text);
  expect(settings).toEqual({});
  expect(warnings).toEqual([{ code: 'invalid_variable', message: expect.stringContaining(cause) }]);
  expect(warnings[0].message).toContain(VARIABLE_PREFIX + name);
});

test('a wrong variable leaves the others in force, and its warning repeats no secret', () => {
  const { settings, warnings } = readVariables({
    [`${VARIABLE_PREFIX}OTLP`]: '{"headers": {"authorization": secret}}',
    [`${VARIABLE_PREFIX}SIMULATE`]: 'yes',
  });
  expect(settings).toEqual({ simulate: true });
  expect(warnings).toEqual([{ code: 'invalid_variable', message: expect.not.stringContaining('secret') }]);
});

test.for([
  [' TRUE ', true],
  ['"true"', true],
  ['false', false],
  ['1', false],
  ['', false],
  [undefined, false],
] as const)('OTEL_SDK_DISABLED=%j disables: %s', ([text, disabled]) => {
  expect(sdkDisabled({ OTEL_SDK_DISABLED: text })).toBe(disabled);
});
