import fc from 'fast-check';
import protobuf from 'protobufjs';
import { expect, test } from 'vitest';
import { MAX_DEPTH, skip } from '../../src/relay/otlp/encoding.ts';
import { JSON_TEXT } from '../../src/relay/otlp/json.ts';
import { JsonScanner } from '../../src/relay/otlp/json-scanner.ts';
import { PROTOBUF } from '../../src/relay/otlp/protobuf.ts';
import { MAX_ATTRIBUTES, MAX_PARTS, readSpans } from '../../src/relay/otlp/read-spans.ts';
import { REQUESTS } from '../../src/relay/otlp/shapes.ts';
import { withAttributes, writeSpans } from '../../src/relay/otlp/write-spans.ts';
import { Refusal } from '../../src/relay/refusal.ts';
import { decodeSpans } from '../support/otlp.ts';
import { chatSpan, encodeSpans, span, vllmSpan } from '../support/relay-spans.ts';

const ENCODINGS = { json: JSON_TEXT, protobuf: PROTOBUF };
const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 400) };
const FIGURES = {
  'gpu.energy.joules': 2,
  'gpu.memory.peak_bytes': 2 ** 36,
  'gpu.ids': ['GPU-é'],
  'gpu.simulated': true,
};

async function enriched(body: Buffer, encoding: typeof PROTOBUF) {
  const spans = await readSpans(body, encoding);
  return spans.length > 0 && writeSpans(spans.map((each) => ({ ...each, bytes: withAttributes(each, FIGURES) })));
}

/** A few bytes changed, added or cut out. */
function mutationsOf(original: Buffer, bytes: fc.Arbitrary<number>) {
  const edit = fc.tuple(fc.nat(original.length), fc.nat(3), fc.array(bytes, { maxLength: 3 }));
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const mutated = [...original];
    for (const [at, cut, added] of edits) mutated.splice(at, cut, ...added);
    return Buffer.from(mutated);
  });
}

const JSON_BYTES = fc.constantFrom(...Buffer.from('{}[]",:\\/-+.eEu019af tn\n\t\0\x7fé'));
const sized = (number: number, ...parts: Uint8Array[]) =>
  protobuf.Writer.create()
    .uint32((number << 3) | 2)
    .bytes(Buffer.concat(parts))
    .finish();
const requestOf = (...spanFields: Uint8Array[]) => Buffer.from(sized(1, sized(2, sized(2, ...spanFields))));

test.for(['json', 'protobuf'] as const)('damaged %s is refused, or passes as a real parser reads it', async (name) => {
  const times = { start: 1000, end: 2000 };
  const chat = chatSpan(times, { text: 'a "quoted" é\n', yes: true, minus: -1 });
  const original = encodeSpans([chat, span({ name: 'x', ...times, events: { e: 1500 } }, chat), vllmSpan(times)], name);
  const outcomes = { refused: 0, passed: 0 };
  const summary = (body: Buffer) =>
    decodeSpans(body, name).map(({ traceId, spanId, name, attributes }) => ({ traceId, spanId, name, attributes }));
  const hasBadText = (body: Buffer) => {
    try {
      return !summary(body);
    } catch (error) {
      return error.code === 'ERR_ENCODING_INVALID_ENCODED_DATA';
    }
  };
  const mutations = mutationsOf(original, name === 'json' ? JSON_BYTES : fc.nat(255));
  // Changes that keep the length get furthest into a protobuf.
  const overwrites = fc
    .tuple(fc.nat(original.length - 1), fc.nat(127))
    .map(([at, byte]) => Buffer.from(original).fill(byte, at, at + 1));
  const check = async (body: Buffer) => {
    const out = await enriched(body, ENCODINGS[name]).catch((error) => {
      expect(error).toBeInstanceOf(Refusal);
      outcomes.refused++;
    });
    // Text is passed on as it is, and this parser alone insists that it is UTF-8.
    if (!out || hasBadText(body)) return;
    outcomes.passed++;
    expect(summary(out)).toEqual(
      summary(body).map((each) => ({ ...each, attributes: { ...each.attributes, ...FIGURES } })),
    );
  };
  await fc.assert(fc.asyncProperty(fc.oneof(mutations, overwrites), check), RUNS);
  expect(Math.min(outcomes.refused, outcomes.passed)).toBeGreaterThan(RUNS.numRuns / 10);
});

test('the scanner takes exactly what JSON.parse takes', () => {
  const accepts = (parse: () => unknown) => {
    try {
      parse();
      return true;
    } catch (error) {
      if (error instanceof Refusal || error instanceof SyntaxError) return false;
      throw error;
    }
  };
  const texts = fc.json({ maxDepth: 3, stringUnit: 'binary' }).map((json) => Buffer.from(`[${json}]`));
  const damaged = texts.chain((text) =>
    mutationsOf(text.subarray(1), JSON_BYTES).map((rest) => Buffer.from([91, ...rest])),
  );
  const check = (text: Buffer) =>
    accepts(() => new JsonScanner(text).skip()) === accepts(() => JSON.parse(String(text)));
  fc.assert(fc.property(fc.oneof(texts, damaged), check), RUNS);
});

test('JSON keeps its unknown fields, its long numbers and the case of its ids', async () => {
  const own = `"spanId":"ABCDEF0123456789","startTimeUnixNano":1798234567123456789,"later":{"n":[1e400,-0.0]}`;
  const big = '{"key":"n","value":{"intValue":9223372036854775807}}';
  const text = `{ "x":1, "resourceSpans":[ {"scopeSpans":[{"spans":[{"attributes": [${big}],${own}}, {"attributes":null}],"schemaUrl":"s"}],"y":null} ] }\r\n`;
  const out = String(await enriched(Buffer.from(text), JSON_TEXT));
  for (const kept of [own, big, '"x":1', '"y":null', '"schemaUrl":"s"']) expect(out).toContain(kept);
  expect(JSON.parse(out).resourceSpans[0].scopeSpans[0].spans[1].attributes.slice(0, 2)).toEqual([
    { key: 'gpu.energy.joules', value: { doubleValue: 2 } },
    { key: 'gpu.memory.peak_bytes', value: { intValue: '68719476736' } },
  ]);
});

test('protobuf keeps its unknown fields at every level', async () => {
  const unknown = (level: string) => sized(99, Buffer.from(`new in the ${level}`));
  const group = Buffer.from('a3060801a406', 'hex');
  const scope = sized(2, unknown('scope'), sized(2, unknown('span'), group));
  const body = Buffer.concat([sized(1, scope, unknown('resource')), unknown('request')]);
  const out = (await enriched(body, PROTOBUF)) as Buffer;
  for (const kept of [group, ...['span', 'scope', 'resource', 'request'].map(unknown)])
    expect(out.includes(kept)).toBe(true);
  expect(decodeSpans(out, 'protobuf')).toMatchObject([{ attributes: FIGURES }]);
});

test('what is nested too deeply is malformed, in spans and in logs', async () => {
  const nested = (levels: number): Uint8Array =>
    levels > 0 ? sized(5, sized(1, nested(levels - 1))) : Buffer.alloc(0);
  const read = (levels: number) => readSpans(requestOf(sized(9, sized(2, nested(levels)))), PROTOBUF);
  await expect(read(MAX_DEPTH / 2 - 4)).resolves.toHaveLength(1);
  await expect(read(MAX_DEPTH / 2)).rejects.toMatchObject({ httpStatus: 400 });
  expect(() => skip(PROTOBUF.cursor(requestOf(sized(5, nested(1000)))), REQUESTS.logs)).toThrow('nested');
  await expect(readSpans(Buffer.alloc(1e5, 0x13), PROTOBUF)).rejects.toMatchObject({ httpStatus: 400 });
  await expect(readSpans(Buffer.from(`{"x":${'['.repeat(1e6)}`), JSON_TEXT)).rejects.toThrow('nested');
});

test('too many spans or attributes are too large, however few their bytes', async () => {
  const many = (count: number, element: Uint8Array) => Buffer.alloc(2 * (count + 1), element);
  const spans = Buffer.from(sized(1, sized(2, many(MAX_PARTS, sized(2)))));
  for (const body of [spans, requestOf(many(MAX_ATTRIBUTES, sized(9))), requestOf(many(MAX_ATTRIBUTES, sized(11)))]) {
    await expect(readSpans(body, PROTOBUF)).rejects.toMatchObject({ httpStatus: 413, grpcCode: 8 });
  }
});
