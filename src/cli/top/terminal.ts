import { onExit } from 'signal-exit';
import stringWidth from 'string-width';
import type { Screen } from './frame.ts';

/** The alternate screen, with no cursor, and no wrapping in case the terminal measures some text otherwise. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
/** In raw mode these keys send no signal by themselves. */
const SIGNAL_KEYS: Record<string, NodeJS.Signals> = { '\x03': 'SIGINT', '\x1a': 'SIGTSTP', '\x1c': 'SIGQUIT' };
const REDRAW_MILLIS = 500;

const { stdin, stdout } = process;

export function screenOf(): Screen {
  // A terminal that was given no size says 0.
  return { columns: stdout.columns || 80, rows: stdout.rows || 24, colour: stdout.isTTY && stdout.hasColors() };
}

/** Writes each line over the last frame's, so that nothing is ever blank in between. */
function overwriting(lines: string[], { columns, rows }: Screen): string {
  // After a full line the cursor is still on its last character, which erasing would take.
  const rowsDrawn = lines.map((line, at) => `\x1b[${at + 1}H${line}${stringWidth(line) < columns ? '\x1b[K' : ''}`);
  return rowsDrawn.join('') + (lines.length < rows ? `\x1b[${lines.length + 1}H\x1b[J` : '');
}

/** Shows what `draw` gives until `q` is pressed. However the process ends or stops, the terminal is put back. */
export async function showUntilQuit(draw: (screen: Screen) => string[]): Promise<void> {
  let entered = false;
  const setEntered = (now: boolean): void => {
    if (now === entered) return;
    entered = now;
    if (stdin.isTTY) stdin.setRawMode(now);
    stdout.write(now ? ENTER : LEAVE);
  };
  const redraw = (): void => {
    const screen = screenOf();
    if (entered) stdout.write(overwriting(draw(screen), screen));
  };
  const resume = (): void => {
    setEntered(true);
    // A resize while it was stopped was signalled to somebody else.
    process.emit('SIGWINCH');
    redraw();
  };
  const suspend = (): void => {
    setEntered(false);
    process.kill(process.pid, 'SIGSTOP');
  };
  const quit = new Promise<void>((resolve) => {
    if (!stdin.isTTY) return;
    stdin.setEncoding('utf8').on('error', resolve).on('end', resolve);
    stdin.on('data', (keys: string) => {
      for (const key of keys) {
        const signal = SIGNAL_KEYS[key];
        if (key.toLowerCase() === 'q' || (signal && process.platform === 'win32')) resolve();
        // The terminal would signal the whole job, such as the npx above this.
        else if (signal) process.kill(0, signal);
      }
    });
  });
  onExit(() => setEntered(false));
  process.on('SIGTSTP', suspend).on('SIGCONT', resume);
  stdout.on('resize', redraw);
  const timer = setInterval(redraw, REDRAW_MILLIS);
  resume();
  await quit;
  clearInterval(timer);
  process.off('SIGTSTP', suspend).off('SIGCONT', resume);
  setEntered(false);
  stdin.pause();
}
