import { setFlagsFromString } from 'node:v8';

/** For work that keeps very many small objects, where V8 would let the heap grow to four times what is alive. */
export function keepHeapTight(): void {
  setFlagsFromString('--heap-growing-percent=25');
}
