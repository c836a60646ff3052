import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

type Range = [number, number];

const within = (ranges: Range[], code: number): boolean => ranges.some(([from, to]) => code >= from && code <= to);

/** The code points in a TrueType font's `cmap` subtable of format 12, which DejaVu Sans has. */
function coverage(font: Buffer): Range[] {
  const table = font.readUInt32BE(font.indexOf('cmap') + 8);
  const offsets = Array.from({ length: font.readUInt16BE(table + 2) }, (_, at) =>
    font.readUInt32BE(table + 8 + at * 8),
  );
  const start = offsets.map((offset) => table + offset).find((at) => font.readUInt16BE(at) === 12);
  if (start === undefined) return [];
  return Array.from({ length: font.readUInt32BE(start + 12) }, (_, group) => {
    const at = start + 16 + group * 12;
    return [font.readUInt32BE(at), font.readUInt32BE(at + 4)];
  });
}

/** fc-match answers with its nearest font even when that lacks the character, and resvg draws no colour font. */
function systemFont(code: number): { font: Buffer; ranges: Range[] } | undefined {
  try {
    const query = ['--format=%{file}\n%{color}\n%{charset}', `sans-serif:color=false:charset=${code.toString(16)}`];
    const answer = execFileSync('fc-match', query, { encoding: 'utf8', timeout: 5000, stdio: 'pipe' });
    const [file = '', colour, charset = ''] = answer.split('\n');
    const ranges = charset.split(' ').map((range): Range => {
      const [from = '', to = from] = range.split('-');
      return [Number.parseInt(from, 16), Number.parseInt(to, 16)];
    });
    const usable = colour !== 'True' && /\.(ttf|otf|ttc|otc)$/i.test(file) && within(ranges, code);
    return usable ? { font: readFileSync(file), ranges } : undefined;
  } catch {
    // With no fontconfig the character is spelled out, and the figure says so.
    return undefined;
  }
}

/** Each look-up starts a process, and a system that lacks this many characters lacks the script. */
const MAX_MISSES = 16;

/** The fonts that a picture needs. resvg draws an empty box for a character that none has, and raises no error. */
export class Fonts {
  readonly buffers: Buffer[];
  readonly missing = new Set<number>();
  readonly #ranges: Range[];

  constructor(bundled: Buffer) {
    this.buffers = [bundled];
    this.#ranges = coverage(bundled);
  }

  /** Finds fonts for the text, and spells out as `[U+751F]` what none can draw. */
  drawable(text: string): string {
    return text.replace(/[^\p{ASCII}\p{Cc}\p{Default_Ignorable_Code_Point}]/gu, (character) => {
      const code = character.codePointAt(0) ?? 0;
      return this.#find(code) ? character : `[U+${code.toString(16).toUpperCase().padStart(4, '0')}]`;
    });
  }

  #find(code: number): boolean {
    if (this.missing.has(code)) return false;
    if (within(this.#ranges, code)) return true;
    const found = this.missing.size < MAX_MISSES ? systemFont(code) : undefined;
    if (found) {
      this.buffers.push(found.font);
      this.#ranges.push(...found.ranges);
    } else this.missing.add(code);
    return found !== undefined;
  }
}
