import { spawnSync } from 'node:child_process';
import { beforeEach, expect, test } from 'vitest';
import { CONSTANTS, FUNCTIONS, HANDLE_TYPES, STRUCTS } from '../../src/backends/nvml/abi.ts';
import { COMPILER } from '../support/build-stand-in.ts';
import { INCLUDE_DIR, MISSING } from './toolkit.ts';

beforeEach(({ skip }) => skip(MISSING !== undefined, MISSING));

/** Compiles each C condition as a static assertion against nvml.h, and returns the compiler's errors. */
function refuted(conditions: string[]) {
  const assertions = conditions.map((condition) => `_Static_assert(${condition}, ${JSON.stringify(condition)});`);
  const input = ['#include <stddef.h>', '#include <nvml.h>', ...assertions].join('\n');
  // The header declares a function's older versions only when asked to.
  const flags = ['-DNVML_NO_UNVERSIONED_FUNC_DEFS', '-fsyntax-only', '-w', '-I', INCLUDE_DIR, '-x', 'c', '-'];
  const { status, stderr, error } = spawnSync(COMPILER, flags, { input, encoding: 'utf8' });
  if (error) throw error;
  return status === 0 ? '' : stderr || 'the compiler failed';
}

function hasPrototype(name: string, parameters: readonly string[]) {
  return `__builtin_types_compatible_p(__typeof__(${name}), nvmlReturn_t(${parameters.join(', ') || 'void'}))`;
}

test('every function has the prototype that nvml.h gives it', () => {
  expect(refuted(Object.entries(FUNCTIONS).map(([name, parameters]) => hasPrototype(name, parameters)))).toBe('');
});

test('handles are 64 bits wide, and the status and all other values passed are 32', () => {
  const values = ['nvmlReturn_t', ...new Set(Object.values(FUNCTIONS).flat())].filter((type) => !type.endsWith('*'));
  expect(refuted(values.map((type) => `sizeof(${type}) == ${HANDLE_TYPES.includes(type) ? 8 : 4}`))).toBe('');
});

test('every struct has the size and offsets that nvml.h gives it', () => {
  const conditions = Object.entries(STRUCTS).flatMap(([type, { size, ...offsets }]) => [
    `sizeof(${type}) == ${size}`,
    ...Object.entries(offsets).map(([field, offset]) => `offsetof(${type}, ${field}) == ${offset}`),
  ]);
  expect(refuted(conditions)).toBe('');
});

test('every constant has the value that nvml.h gives it', () => {
  expect(refuted(Object.entries(CONSTANTS).map(([name, value]) => `(${name}) == ${value}`))).toBe('');
});

test('a wrong prototype or offset would be caught', () => {
  expect(refuted([hasPrototype('nvmlDeviceGetPowerUsage', ['nvmlDevice_t', 'unsigned long long *'])])).toContain(
    'nvmlDeviceGetPowerUsage',
  );
  expect(refuted(['offsetof(nvmlMemory_t, free) == 16'])).toContain('nvmlMemory_t');
});
