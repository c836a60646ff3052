const WIDTHS: [RegExp, number][] = [
  [/[ijl.,:;'|!·I /()[\]-]/, 0.34],
  [/[frt"]/, 0.41],
  [/[mwMW%@]/, 0.97],
  [/[A-Z<>=+±#&]/, 0.74],
  [/[\u{2026}\u{2e80}-\u{10ffff}]/u, 1],
];

/** About the width in DejaVu Sans, which is wider than the fonts that stand in for it. Node has no canvas to ask. */
export function textWidth(text: string, size: number): number {
  let ems = 0;
  for (const character of text) ems += WIDTHS.find(([pattern]) => pattern.test(character))?.[1] ?? 0.63;
  return ems * size;
}

/** One line that fits, without the characters that XML forbids. */
export function fit(text: string, size: number, width: number): string {
  const line = text.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, ' ');
  if (textWidth(line, size) <= width) return line;
  let kept = '';
  let used = textWidth('…', size);
  for (const character of line) {
    used += textWidth(character, size);
    if (used > width) break;
    kept += character;
  }
  return `${kept}…`;
}

/** Breaks at spaces. */
export function wrap(text: string, size: number, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && textWidth(longer, size) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines.map((line) => fit(line, size, width));
}
