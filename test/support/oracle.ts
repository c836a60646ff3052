// The rules of the split, applied a millisecond at a time. It is slow so as to be obvious, and uses nothing of src/.

export interface Work {
  state: 'working' | 'in_flight' | 'paused' | 'tentative';
  orphaned?: boolean;
  group: number;
  server?: string;
  weight?: number;
  queue?: { key: string; limit: number };
  prefill?: { id: number; millis: number; weight: number; longestMillis?: number };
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

const isStream = ({ prefill }) => prefill.longestMillis !== undefined;
const areAlike = (first, second) => Math.abs(second.prefill.weight / first.prefill.weight - 1) < 0.05;

/** Follows one server's line. Call what it returns for each millisecond, and it gives the weights that the line sets. */
function takeTurns(server: string) {
  let line = [];
  let arrivals = 0;
  let turn: { start: number; follows?: boolean; passed: number } | undefined;
  const places = new Map();
  const pass = (start: number, passed = 0) => {
    const before = line.shift();
    turn = line[0] && { start, passed, follows: areAlike(before, line[0]) };
  };
  const weigh = (time: number) => {
    const [first, next] = line;
    if (!first) return new Map();
    turn ??= { start: time, passed: 0 };
    const { millis, longestMillis = millis, weight } = first.prefill;
    const leads = next && areAlike(first, next) && turn.passed + weight + next.prefill.weight <= 300;
    const alone = !leads && !turn.follows;
    const weights = new Map(line.map(({ span }) => [span, 0.001]));
    if (time < turn.start + (alone ? longestMillis : millis)) return weights.set(first.span, weight);
    if (isStream(first) && !leads) return alone && next ? weights : weights.set(first.span, undefined);
    pass(time, isStream(first) ? turn.passed + weight : 0);
    return weigh(time);
  };
  const apply = (span: Span, claim, time: number) => {
    const place = places.get(span);
    if (place && claim?.prefill?.id !== place.prefill.id) {
      places.delete(span);
      while (claim && !claim.prefill && line.includes(place) && line[0].arrival < place.arrival) pass(time);
      if (line[0] === place) pass(time);
      line = line.filter((other) => other !== place);
      weigh(time);
    }
    if (!claim?.prefill) return;
    const kept = places.get(span);
    const again = kept && !line.includes(kept) && isStream(claim) && !isStream(kept);
    if (!kept || again) line.push(places.set(span, { span, arrival: kept?.arrival ?? arrivals++ }).get(span));
    places.get(span).prefill = claim.prefill;
    weigh(time);
  };
  let seen = new Map();
  return (claims, time: number) => {
    const now = new Map(claims.filter((one) => one.rank === 0 && one.server === server).map((one) => [one.span, one]));
    const changed = [...new Set([...seen.keys(), ...now.keys()])].filter(
      (span) => now.has(span) !== seen.has(span) || now.get(span).prefill !== seen.get(span).prefill,
    );
    // One that a queue lets in comes before the one whose move made room for it.
    const madeRoom = (span) => Number(!now.has(span) || span.changes.some((change) => change.time === time));
    for (const span of changed.sort((a, b) => madeRoom(a) - madeRoom(b))) apply(span, now.get(span), time);
    seen = now;
    return weigh(time);
  };
}

/** Each span's joules. `onShare` hears of each millisecond's. */
export function splitSlowly(spans: Span[], machine: Machine, onShare?): number[] {
  const joules = spans.map(() => 0);
  let arrivals = [];
  const lines = [...new Set(spans.flatMap(({ changes }) => changes.flatMap(({ work }) => work.server ?? [])))].map(
    takeTurns,
  );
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
    const weights = new Map(lines.flatMap((weigh) => [...weigh(queued, time)]));
    const ranked = queued.map((claim) => ({ ...claim, weight: weights.get(claim.span) ?? claim.weight }));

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
