import { Nesting, WORKING } from '../../calls/nesting.ts';
import type { Engine } from '../../engine/engine.ts';
import { now } from '../../model/clock.ts';

/** [start, length] in milliseconds: a long answer, short ones that make utilisation flicker, an overlap, a rest. */
const REQUESTS: readonly [number, number][] = [
  [300, 2500],
  [3400, 250],
  [3900, 300],
  [4500, 200],
  [5000, 400],
  [5700, 150],
  [6500, 2000],
  [7200, 2200],
];
const ROUND_MILLIS = 12_000;

/** Plays requests on the simulated GPU for as long as the process runs. */
export function playScriptedLoad(engine: Engine): void {
  const claims = new Nesting(engine);
  const round = (): void => {
    for (const [start, millis] of REQUESTS) {
      setTimeout(() => {
        const claim = claims.open(now(), undefined, WORKING, () => {});
        setTimeout(() => claims.close(claim, now()), millis).unref();
      }, start).unref();
    }
  };
  round();
  setInterval(round, ROUND_MILLIS).unref();
}
