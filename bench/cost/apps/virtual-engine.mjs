// The package's engine on its simulated GPU, in virtual time: claims in place of spans, and no OpenTelemetry.
import './virtual-time.mjs';
import { Nesting, WORKING } from '../../../src/calls/nesting.ts';
import { Engine } from '../../../src/engine/engine.ts';
import { realSurroundings } from '../../../src/engine/sources.ts';
import { now } from '../../../src/model/clock.ts';
import { DEFAULTS } from '../../../src/options/settings.ts';

export const counts = { measured: 0 };
const options = { ...DEFAULTS, simulate: true, serverDevices: [] };
const listener = { onProblem() {}, beforeAdvance: (time) => claims.age(time) };
const engine = new Engine(options, listener, realSurroundings(options, { role: 'private' }));
const claims = new Nesting(engine);
engine.start();

class Span {
  #ended = false;
  #claim = claims.open(now(), undefined, WORKING, (usage) => {
    if (this.#ended && usage?.energy) counts.measured++;
  });

  end() {
    this.#ended = true;
    claims.close(this.#claim, now());
    engine.expectAnswers();
  }
}

export const startSpan = () => new Span();
