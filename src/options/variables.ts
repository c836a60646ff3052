import { messageOf, type Problem, problem } from '../model/problems.ts';
import type { Settings } from '../otel/settings.ts';
import { PARSERS } from './settings.ts';

export const VARIABLE_PREFIX = 'OTEL_INSTRUMENTATION_GPU_';

/** Shells strip quotes, but env files and Windows often pass them on. */
export function unquote(text: string): string {
  return text
    .trim()
    .replace(/^(['"])(.*)\1$/s, '$2')
    .trim();
}

// Each decoder turns text into what the option takes in code, or leaves it for the option's parser to reject.
type Decoder = (text: string) => unknown;

const asText: Decoder = (text) => text;
const asNumber: Decoder = (text) => (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : text);
const asBoolean: Decoder = (text) =>
  /^(true|1|yes|on)$/i.test(text) ? true : /^(false|0|no|off)$/i.test(text) ? false : text;
const asList: Decoder = (text) =>
  text
    .replace(/^\[(.*)\]$/s, '$1')
    .split(/[\s,;'"]+/)
    .filter(Boolean);
const asJson: Decoder = (text) => {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message would quote the text, which may hold a secret.
    throw new TypeError('its value is not valid JSON');
  }
};

const DECODERS: { [K in keyof Settings]?: Decoder } = {
  spans: asText,
  devices: asList,
  servers: (text) => [asJson(text)].flat(),
  allocation: asText,
  awaitStreamsMillis: asNumber,
  deviceMetrics: asBoolean,
  metricAttributes: asList,
  pollIntervalMillis: asNumber,
  energySource: asText,
  idleWatts: asNumber,
  pricePerKwh: asNumber,
  pricePerGpuHour: asNumber,
  gramsCo2PerKwh: asNumber,
  otlp: (text) => (text.startsWith('{') ? asJson(text) : asBoolean(text)),
  simulate: asBoolean,
  socketPath: asBoolean,
  libraryPath: asText,
  vendors: asList,
  sysfsPath: asText,
};

export function variableOf(option: string): string {
  return VARIABLE_PREFIX + option.replace(/[A-Z]/g, '_$&').toUpperCase();
}

/** An empty variable is unset, and a wrong one gives a warning in place of a setting. */
export function readVariables(env: NodeJS.ProcessEnv): { settings: Partial<Settings>; warnings: Problem[] } {
  const settings: Record<string, unknown> = {};
  const warnings: Problem[] = [];
  for (const variable of Object.keys(env)) {
    const text = variable.toUpperCase().startsWith(VARIABLE_PREFIX) && unquote(env[variable] ?? '');
    if (!text) continue;
    const option = (Object.keys(DECODERS) as (keyof Settings)[]).find(
      (one) => variableOf(one) === variable.toUpperCase(),
    );
    try {
      if (!option) throw new TypeError('there is no such option');
      settings[option] = PARSERS[option](DECODERS[option]?.(text), option);
    } catch (error) {
      warnings.push(problem('invalid_variable', `${variable} is wrong: ${messageOf(error)}`));
    }
  }
  return { settings, warnings };
}

export function sdkDisabled(env: NodeJS.ProcessEnv): boolean {
  return unquote(env.OTEL_SDK_DISABLED ?? '').toLowerCase() === 'true';
}
