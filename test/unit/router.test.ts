import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { Router } from '../../src/calls/router.ts';
import { parseAddress as at } from '../../src/model/address.ts';

const router = new Router([
  { address: at('vllm:8000'), devices: [0], maxConcurrent: 4 },
  { address: at('vllm:8000'), model: 'large', devices: [1] },
  { model: 'Listed:latest' },
]);
const route = (address, call = {}) => router.route({ address: address && at(address), ...call });

test.for([
  ['127.0.0.1:8080', {}, 'local'],
  ['[::1]:8080', { provider: 'openai' }, 'local'],
  [hostname(), {}, 'local'],
  ['vllm:8000', {}, 'local'],
  ['vllm:9000', {}, 'remote'],
  ['api.example.com', { provider: 'ollama' }, 'remote'],
  ['api.example.com', { model: 'listed' }, 'remote'],
  ['localhost:11434', { model: 'big:120b-cloud' }, 'remote'],
  ['localhost:11434', { model: 'big:cloud' }, 'remote'],
  [undefined, { provider: 'ollama.chat' }, 'local'],
  [undefined, { provider: 'llama.cpp' }, 'local'],
  [undefined, { provider: 'transformers.js' }, 'local'],
  [undefined, { provider: 'onnxruntime' }, 'local'],
  [undefined, { provider: 'openai.chat', model: 'listed' }, 'local'],
  [undefined, { provider: 'openai.chat', model: 'other' }, 'unknown'],
  [undefined, {}, 'local'],
])('a call to %s with %j is %s', ([address, call, where]) => {
  expect(route(address, call).where).toBe(where);
});

test.for([
  ['10.201.2.3', true],
  ['172.31.201.2', true],
  ['192.168.201.9', true],
  ['[fd00::9]', true],
  ['ollama', true],
  ['host.docker.internal', true],
  ['203.0.113.9', false],
  ['api.example.com', false],
])('%s may be a container on this machine: %s', ([address, nearby]) => {
  expect(route(address)).toMatchObject({ where: 'remote', nearby });
});

test('the most specific entry of servers gives the GPUs, and a server has one queue for all its models', () => {
  const [small, large] = ['small', 'large'].map((model) => route('vllm:8000', { model }));
  expect([small.group, large.group, route('localhost:8000').group]).toEqual([1, 2, 0]);
  expect(small.queue.limit).toBe(4);
  expect(large.queue).toEqual(small.queue);
});

test('Ollama runs one request a model, however it is recognised', () => {
  const { queue } = route('localhost:11434', { model: 'tiny' });
  expect(queue.limit).toBe(1);
  expect(route(undefined, { model: 'tiny', provider: 'ollama' }).queue).toEqual(queue);
  expect(route('127.0.0.1:11434', { model: 'other' }).queue.key).not.toBe(queue.key);
  expect(route('localhost:9000', { ollamaPath: true }).queue.limit).toBe(1);
  expect(route('localhost:9000').queue).toBeUndefined();
});
