// The package's engine on its simulated GPU, in virtual time: claims in place of spans, and no OpenTelemetry.
import './virtual-time.mjs';
import { Engine } from '../../../src/engine/engine.ts';
import { WORKING } from '../../../src/ledger/claims.ts';
import { now } from '../../../src/model/clock.ts';
import { DEFAULTS } from '../../../src/options/settings.ts';

export const counts = { measured: 0 };
const options = { ...DEFAULTS, simulate: true, serverDevices: [], poller: { role: 'private' } };
const engine = new Engine(options, { onProblem() {} });
engine.start();

class Span {
  #ended = false;
  #claim = engine.claims.open(now(), undefined, WORKING, (usage) => {
    if (this.#ended && usage?.energy) counts.measured++;
  });

  end() {
    this.#ended = true;
    engine.claims.close(this.#claim, now());
    engine.expectAnswers();
  }
}

export const startSpan = () => new Span();
