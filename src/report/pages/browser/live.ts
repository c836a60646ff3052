import { age, inWords, SIMULATED } from '../../charts/captions.ts';
import type { Live, LiveGpu } from '../../live.ts';
import { byId, showNotices } from './dom.ts';
import { GpuCard } from './gpu-card.ts';

const POLL_MILLIS = 1000;
const TIMEOUT_MILLIS = 5000;
/** Cards are read in turn, so one's reading can arrive after a later one of another. Each card drops repeats. */
const OVERLAP_MILLIS = 3000;

const STATES = {
  starting: 'Starting',
  running: 'Running',
  unavailable: 'No GPU can be read',
  stopped: 'Stopped',
  silent: 'Waiting for readings',
  lost: 'Connection lost: trying again',
};

async function ask(since: number): Promise<Live | undefined> {
  try {
    const response = await fetch(`live.json?since=${since}`, {
      cache: 'no-store',
      signal: AbortSignal.timeout(TIMEOUT_MILLIS),
    });
    return response.ok ? await response.json() : undefined;
  } catch {
    return undefined;
  }
}

const lastReadingOf = (live: Live | undefined): number =>
  Math.max(0, ...(live?.gpus ?? []).map(({ readAt = 0 }) => readAt));

function showStatus(state: keyof typeof STATES): void {
  const status = byId('status');
  // A screen reader announces every change to it.
  if (status.textContent !== STATES[state]) status.textContent = STATES[state];
  status.className = state;
}

/** @param lateMillis how long ago `live` came. Time is the host's, since the reader's clock may differ from it. */
function show(live: Live, lateMillis: number, lost: boolean, cards: Map<string, GpuCard>): void {
  const now = { time: live.time + lateMillis, gapMillis: live.gapMillis };
  const isStale = ({ up, readAt = 0 }: LiveGpu): boolean =>
    lost || !up || now.time - readAt > POLL_MILLIS + live.gapMillis;
  const readAt = lastReadingOf(live);
  const silent = readAt > 0 && live.gpus.every(isStale);
  showStatus(lost ? 'lost' : silent && live.state === 'running' ? 'silent' : live.state);
  byId('age').textContent = silent ? ` · last reading ${age(now.time - readAt)} ago` : '';
  const problems = [...(live.reason ? [live.reason] : []), ...live.warnings].map(inWords);
  showNotices(byId('notices'), [...new Set([...(live.simulated ? [SIMULATED] : []), ...problems])]);

  for (const [uuid, card] of cards) {
    if (live.gpus.some((gpu) => gpu.uuid === uuid)) continue;
    card.remove();
    cards.delete(uuid);
  }
  for (const gpu of live.gpus) if (!cards.has(gpu.uuid)) cards.set(gpu.uuid, new GpuCard(byId('gpus'), gpu));
  for (const gpu of live.gpus) cards.get(gpu.uuid)?.update(gpu, now, isStale(gpu));
}

export async function showLive(): Promise<never> {
  const cards = new Map<string, GpuCard>();
  let latest: Live | undefined;
  // By the wall clock, which unlike the page's own goes on while the reader's machine sleeps.
  let heardAt = 0;
  let lost = false;
  const refresh = (): void => {
    if (latest) show(latest, Date.now() - heardAt, lost, cards);
    else if (lost) showStatus('lost');
  };
  for (;;) {
    // A host that hangs gives no answer for seconds, and the page must age meanwhile.
    const ageing = setInterval(refresh, POLL_MILLIS);
    const live = await ask(Math.max(0, lastReadingOf(latest) - OVERLAP_MILLIS));
    clearInterval(ageing);
    lost = !live;
    if (live) [latest, heardAt] = [live, Date.now()];
    refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS));
  }
}
