import { SIMULATED } from '../../charts/captions.ts';
import type { Live } from '../../live.ts';
import { byId, element } from './dom.ts';
import { GpuCard } from './gpu-card.ts';

const POLL_MILLIS = 1000;
const TIMEOUT_MILLIS = 5000;
/** Cards are read in turn, so one's reading can arrive after a later one of another. Each card drops repeats. */
const OVERLAP_MILLIS = 3000;

const STATES: Record<Live['state'], string> = {
  starting: 'Starting',
  running: 'Running',
  unavailable: 'No GPU can be read',
  stopped: 'Stopped',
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

function showStatus(live: Live | undefined): void {
  const status = byId('status');
  const text = live ? STATES[live.state] : 'Connection lost: trying again';
  // A screen reader announces every change to it.
  if (status.textContent !== text) status.textContent = text;
  status.className = live?.state ?? 'lost';
  byId('gpus').classList.toggle('stale', !live);
  if (!live) return;
  const problems = [...(live.reason ? [live.reason] : []), ...live.warnings].map(({ message }) => message);
  const messages = [...new Set([...(live.simulated ? [SIMULATED] : []), ...problems])];
  const notices = byId('notices');
  // Replacing them would undo the selection of a reader who is copying a remedy.
  if (notices.textContent !== messages.join(''))
    notices.replaceChildren(...messages.map((message) => element('p', 'notice', message)));
}

export async function showLive(): Promise<never> {
  const cards = new Map<string, GpuCard>();
  // Time is the host's, since the reader's clock may differ from it.
  let newest = { time: 0, seenAt: 0 };
  for (;;) {
    const live = await ask(Math.max(0, Math.floor(newest.time - OVERLAP_MILLIS)));
    showStatus(live);
    if (live) {
      const time = Math.max(0, ...live.gpus.map(({ samples }) => samples.at(-1)?.time ?? 0));
      if (time > newest.time) newest = { time, seenAt: performance.now() };
      for (const [uuid, card] of cards) {
        if (live.gpus.some((gpu) => gpu.uuid === uuid)) continue;
        card.remove();
        cards.delete(uuid);
      }
      for (const gpu of live.gpus) if (!cards.has(gpu.uuid)) cards.set(gpu.uuid, new GpuCard(byId('gpus'), gpu));
      const nowMillis = newest.time + performance.now() - newest.seenAt;
      for (const gpu of live.gpus) cards.get(gpu.uuid)?.update(gpu, nowMillis);
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLIS));
  }
}
