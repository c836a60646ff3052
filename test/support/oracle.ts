// The rules of the split, applied a millisecond at a time. It is slow so as to be obvious, and uses nothing of src/.

export interface Work {
  state: 'working' | 'in_flight' | 'paused' | 'tentative';
  orphaned?: boolean;
  group: number;
  server?: string;
  weight?: number;
  queue?: { key: string; limit: number };
  prefill?: { id: number; millis: number; weight: number; streams?: boolean };
}

export interface Span {
  start: number;
  end: number;
  parent?: Span;
  /** What it does from each time on, in order of time. The first is at its start. */
  changes: { time: number; work: Work }[];
}

export interface Machine {
  /** By group, the indices of the GPUs that it claims. */
  groups: number[][];
  /** `undefined` where no reading covers that millisecond. */
  watts(gpu: number, time: number): number | undefined;
}

const workAt = (span: Span, time: number) =>
  span.start <= time && time < span.end ? span.changes.findLast((change) => change.time <= time).work : undefined;

const isAbove = (ancestor: Span, span: Span) =>
  span.parent !== undefined && (span.parent === ancestor || isAbove(ancestor, span.parent));

/** What a span asks for at one moment, before any queue has its say. */
function claimAt(span: Span, spans: Span[], time: number) {
  const work = workAt(span, time);
  const usesGpu = (other: Span) => ['working', 'in_flight'].includes(workAt(other, time)?.state);
  if (!work || work.state === 'paused' || spans.some((other) => isAbove(span, other) && usesGpu(other))) return;
  const rank = work.state === 'tentative' ? 2 : work.state === 'working' && work.orphaned ? 1 : 0;
  if (rank > 0) return { span, rank, group: work.group, weight: 1 };
  return { ...work, span, rank, weight: work.server ? (work.weight ?? 1) : 1 };
}

/** Follows the servers' lines. Call what it returns for each millisecond, and it gives the claims with their weights. */
function takeTurns() {
  let line = [];
  const entered = new Map();
  return (claims, time: number) => {
    const inLine = (claim) => claim.rank === 0 && claim.server && claim.prefill;
    const claimOf = (place) => claims.find(({ span }) => span === place.span);
    const stays = (place) => {
      const claim = claimOf(place);
      return claim && inLine(claim) && claim.server === place.server && claim.prefill.id === place.id;
    };
    const answered = (place, claim = claimOf(place)) =>
      claim?.rank === 0 && claim.server === place.server && !claim.prefill;
    const overtaken = (place, at) => line.slice(at).some((later) => later.server === place.server && answered(later));
    line = line.filter((place, at) => stays(place) && !overtaken(place, at));
    for (const place of entered.values()) if (!stays(place)) entered.delete(place.span);
    // One that a queue lets in comes before the one whose move made room for it.
    const moved = ({ span }) => Number(span.changes.some((change) => change.time === time));
    for (const { span, server, prefill } of claims.filter(inLine).sort((a, b) => moved(a) - moved(b))) {
      if (entered.has(span)) continue;
      entered.set(span, { span, server, id: prefill.id });
      line.push(entered.get(span));
    }

    const weights = new Map();
    const held = new Set();
    for (const place of line) {
      const { millis, weight, streams } = claimOf(place).prefill;
      if (held.has(place.server)) {
        weights.set(place.span, 0.001);
        continue;
      }
      place.turnAt ??= time;
      if (time < place.turnAt + millis) weights.set(place.span, weight);
      if (time < place.turnAt + millis || streams) held.add(place.server);
      else line = line.filter((other) => other !== place);
    }
    return claims.map((claim) => ({ ...claim, weight: weights.get(claim.span) ?? claim.weight }));
  };
}

/** Each span's joules. `onShare` hears of each millisecond's. */
export function splitSlowly(spans: Span[], machine: Machine, onShare?): number[] {
  const joules = spans.map(() => 0);
  let arrivals = [];
  const weigh = takeTurns();
  for (let time = 0; time < Math.max(...spans.map(({ end }) => end)); time++) {
    const claims = spans.flatMap((span) => claimAt(span, spans, time) ?? []);
    const place = ({ span, queue }) => `${spans.indexOf(span)} ${queue.key}`;
    const places = claims.filter(({ queue }) => queue).map(place);
    arrivals = [...new Set([...arrivals.filter((one) => places.includes(one)), ...places])];
    const waits = (claim) => {
      const line = claims.filter(({ queue }) => queue?.key === claim.queue.key).map(place);
      return arrivals.filter((one) => line.includes(one)).indexOf(place(claim)) >= claim.queue.limit;
    };
    const queued = claims.map((claim) => (claim.queue && waits(claim) ? { ...claim, rank: 1 } : claim));
    const ranked = weigh(queued, time);

    for (const gpu of new Set(machine.groups.flat())) {
      const present = ranked.filter(({ group }) => machine.groups[group].includes(gpu));
      const best = present.filter(({ rank }) => present.every((other) => other.rank >= rank));
      for (const { span, server, weight } of best) {
        const batch = best.filter((other) => other.server === server);
        const batchJoules = (((machine.watts(gpu, time) ?? 0) / 1000) * batch.length) / best.length;
        const own = (batchJoules * weight) / batch.reduce((sum, other) => sum + other.weight, 0);
        joules[spans.indexOf(span)] += own;
        onShare?.(gpu, time, spans.indexOf(span), own);
      }
    }
  }
  return joules;
}
