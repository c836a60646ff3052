import { quantile } from '../model/numbers.ts';
import type { CounterVerdict } from '../model/reading.ts';
import type { Range } from './cadence.ts';

const TOLERANCE = 0.06;
const STEADY_WITHIN = 0.08;
const SHORTEST_WINDOW_MILLIS = 250;
const LONGEST_WINDOW_MILLIS = 3000;
/** The counter and power lag differently, so the edges of a steady run are left out of the comparison. */
const LEAD_MILLIS = 200;
const TAIL_MILLIS = 600;
/** Longer than power can be stale in the driver's cache. */
const DISAGREEMENT_LIMIT_MILLIS = 1200;
const FIRST_UPDATE_MILLIS = 600;
const STUCK_MILLIS = 1200;
const AGREEMENTS_TO_CLEAR = 3;
const STRIKES = 3;
const STRIKE_MEMORY_MILLIS = 30_000;

interface Step extends Range {
  joules: number;
  readAt: number;
  /** The integral of the power readings up to `readAt`. */
  powerJoules: number;
}

export type StepFinding = 'plausible' | 'implausible' | 'reset';

/** Decides whether a card's energy counter can be believed, from its power limit and from power while that is steady. */
export class CounterJudge {
  verdict: CounterVerdict = 'untested';
  /** Why it was dropped. */
  finding = '';
  readonly #startedAt: number;
  #last: Step | undefined;
  #steps: Step[] = [];
  #strikes: number[] = [];
  #polledAt: number;
  #powerJoules = 0;
  #run: { from: number; watts: number; polls: number; utilization: number } | undefined;
  #stillMillis = 0;
  #disagreedMillis = 0;
  #agreements = 0;
  #judgedUntil = 0;
  #power: { watts: number | undefined; changedAt: number } = { watts: undefined, changedAt: -Infinity };

  constructor(time: number) {
    this.#startedAt = time;
    this.#polledAt = time;
  }

  /** Call once a poll. */
  observePower(time: number, watts: number | undefined, utilization = 0): void {
    const elapsed = time - this.#polledAt;
    this.#powerJoules += ((watts ?? 0) * elapsed) / 1000;
    this.#polledAt = time;
    if (watts !== undefined && watts !== this.#power.watts) {
      this.#power = { watts, changedAt: this.#power.watts === undefined ? -Infinity : time };
    }
    // Time in which nothing was read, as in a suspend, says nothing about the counter.
    this.#stillMillis += Math.min(elapsed, STUCK_MILLIS / 4);
    if (this.#stillMillis > (this.#last ? STUCK_MILLIS : FIRST_UPDATE_MILLIS)) this.#doubt();
    if (this.#stillMillis > 2 * STUCK_MILLIS && !this.#alone) this.#drop('it does not advance');

    const run = this.#run;
    // An A100 senses power for 25 ms in every 100, so under a part-time load power is no yardstick.
    if (watts === undefined || (utilization > 0.2 && utilization < 0.75)) {
      this.#run = undefined;
    } else if (
      run &&
      elapsed < STUCK_MILLIS + LEAD_MILLIS &&
      Math.abs(watts - run.watts) <= STEADY_WITHIN * run.watts + 1 &&
      Math.abs(utilization - run.utilization) <= 0.25
    ) {
      run.polls = Math.min(run.polls + 1, 50);
      run.watts += (watts - run.watts) / run.polls;
    } else {
      const from = time - this.#startedAt < 10 ? time : time + LEAD_MILLIS;
      this.#run = { from, watts, polls: 1, utilization };
    }
  }

  /** Call when the counter changes, with bounds on when it did. */
  observeStep(joules: number, when: Range, limitWatts: number): StepFinding {
    const step = { low: when.low, high: when.high, joules, readAt: this.#polledAt, powerJoules: this.#powerJoules };
    const last = this.#last;
    this.#last = step;
    this.#stillMillis = 0;
    if (this.#alone && this.verdict === 'doubted') this.verdict = 'untested';
    const finding = last ? this.#examine(last, step, limitWatts) : 'plausible';
    if (finding !== 'plausible') this.#steps = [];
    this.#steps.push(step);
    const from = Math.max(this.#run?.from ?? Infinity, step.low - LONGEST_WINDOW_MILLIS);
    this.#steps = this.#steps.filter((kept) => kept.high >= from);
    this.#compare();
    return finding;
  }

  /** Another sensor agrees with it. Under a load that is never steady, power alone would not end a doubt. */
  clear(): void {
    if (this.verdict !== 'doubted') return;
    this.verdict = 'trusted';
    this.#disagreedMillis = 0;
  }

  /** The card has no power sensor, which could clear the counter of doubt or take its place. */
  get #alone(): boolean {
    return this.#power.watts === undefined;
  }

  #examine(last: Step, step: Step, limitWatts: number): StepFinding {
    if (step.joules < last.joules / 2) return 'reset';
    const leastWatts = ((step.joules - last.joules) * 1000) / (step.high - last.low);
    if (leastWatts > 0 && leastWatts <= (this.#alone ? 2 : 1.25) * limitWatts) return 'plausible';
    this.#strikes = [...this.#strikes.filter((time) => time > step.high - STRIKE_MEMORY_MILLIS), step.high];
    if (this.#strikes.length >= STRIKES) {
      this.#drop(leastWatts > 0 ? `it implies ${Math.round(leastWatts)} W, over the power limit` : 'it runs backwards');
    }
    return 'implausible';
  }

  #compare(): void {
    const until = this.#polledAt - (this.verdict === 'trusted' ? TAIL_MILLIS : 0);
    const [first] = this.#steps;
    const early = this.#steps[Math.ceil((this.#steps.length - 1) / 3)];
    const last = this.#steps.findLast((step) => step.low <= until);
    if (!first || !early || !last || last.low - first.low < SHORTEST_WINDOW_MILLIS) return;

    const millis = between(first, last);
    const watts = ((last.powerJoules - first.powerJoules) * 1000) / (last.readAt - first.readAt);
    const excess = (to: Step): number => ((to.joules - first.joules) * 1000) / between(first, to) / watts - 1;
    const uncertainty = (first.high - first.low + last.high - last.low) / 2 / millis;
    const tolerance = Math.max(TOLERANCE, 1 / watts);
    const error = excess(last);
    const agrees = Math.abs(error) <= tolerance && Math.abs(error) + uncertainty <= 2 * tolerance;
    this.#agreements = agrees ? this.#agreements + 1 : 0;
    if (agrees) {
      // A low counter agrees for a moment when a load starts that power has yet to show.
      if (this.verdict === 'doubted' && this.#agreements < AGREEMENTS_TO_CLEAR) return;
      if (this.verdict !== 'dropped') this.verdict = 'trusted';
      this.#disagreedMillis = 0;
    } else if (this.#power.changedAt <= first.readAt) {
      // Power that has not so much as flickered may be frozen, and cannot convict a counter that moves.
    } else if (error > 0 && unevenness(this.#steps.slice(0, this.#steps.indexOf(last) + 1)) > error / 2) {
      // The excess is in a few steps: bursts that power, which may sense a quarter of the time, has missed.
    } else if (Math.abs(error) > tolerance + uncertainty * (1 + error) && excess(early) / error > 0.25) {
      // The first steps must disagree as well, or this is a new load that power has yet to show.
      this.#doubt();
      this.#disagreedMillis += last.high - Math.max(first.high, this.#judgedUntil);
      this.#judgedUntil = last.high;
      if (this.#disagreedMillis >= DISAGREEMENT_LIMIT_MILLIS) {
        this.#drop(`it reads ${Math.round(Math.abs(error) * 100)} % ${error > 0 ? 'over' : 'under'} steady power`);
      }
    }
  }

  #doubt(): void {
    if (this.verdict !== 'dropped') this.verdict = 'doubted';
  }

  #drop(finding: string): void {
    this.verdict = 'dropped';
    this.finding ||= finding;
  }
}

/** By what share the mean step exceeds the typical one. */
function unevenness(steps: readonly Step[]): number {
  const sizes = steps.slice(1).map(({ joules }, at) => joules - (steps[at]?.joules ?? joules));
  return sizes.reduce((sum, size) => sum + size, 0) / sizes.length / quantile(sizes, 0.4) - 1;
}

function between(from: Range, to: Range): number {
  return (to.low + to.high - from.low - from.high) / 2;
}
