// Text that is measured in a terminal's cells.
import stringWidth from 'string-width';
import { printable } from '../../report/text-report.ts';

const GRAPHEMES = new Intl.Segmenter();
const BARS = '▁▂▃▄▅▆▇█';

/** Makes anyone's text harmless, and cuts it to `width`. */
export function clip(text: string, width: number): string {
  // These would turn the rest of the line round, or break it.
  const plain = printable(text).replace(/[\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, '\ufffd');
  if (stringWidth(plain) <= width) return plain;
  let [kept, used] = ['', 1];
  for (const { segment } of GRAPHEMES.segment(plain)) {
    used += stringWidth(segment);
    if (used > width) break;
    kept += segment;
  }
  return width > 0 ? `${kept}…` : '';
}

/** As `clip`, and exactly `width` wide. */
export function fit(text: string, width: number): string {
  const clipped = clip(text, width);
  return clipped + ' '.repeat(Math.max(0, width - stringWidth(clipped)));
}

/** One line with a text at each end. The left one gives way first. */
export function spread(left: string, right: string, width: number): [left: string, right: string] {
  const end = clip(right && `  ${right}`, width - Math.min(stringWidth(left), 8));
  return [fit(left, width - stringWidth(end)), end];
}

export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of printable(text).split(' ')) {
    const joined = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && stringWidth(joined) <= width) lines[lines.length - 1] = joined;
    else lines.push(word);
  }
  return lines.map((line) => clip(line, width));
}

/** A bar for each value, from 0 to `top`, starting at the first that is known. */
export function sparkline(values: readonly (number | undefined)[], top: number): string {
  const bar = (value: number): string => BARS.charAt(Math.min(7, Math.round((7 * value) / (top || 1))));
  return values
    .map((value) => (value === undefined ? ' ' : bar(value)))
    .join('')
    .trimStart();
}
