import type { Block, TableBlock } from './outline.ts';
import { printable } from './text-report.ts';

/** A mention of a person or an issue, which only a code span disarms, or a sign that could start markup or a link. */
const ACTIVE = /((?:#\d+|@[a-z\d][a-z\d/-]*)+)|[\\`*_[\]<>|~&$]|^[#+=-](?=.)|(?<=^\d+)[.)](?= )|:(?=\S)|(?<=www)\./gi;

const plain = (text: string): string =>
  printable(text.trim()).replace(ACTIVE, (sign, mention) => (mention ? `\`${mention}\`` : `\\${sign}`));

function table({ titles, units, rows, textColumns }: TableBlock): string[] {
  const line = (cells: string[]): string => `| ${cells.join(' | ')} |`;
  return [
    line(titles.map((title, at) => plain(units?.[at] ? `${title}, ${units[at]}` : title))),
    line(titles.map((_, at) => (at < textColumns ? '---' : '---:'))),
    ...rows.map((cells) => line(cells.map(plain))),
  ];
}

/** In GitHub's dialect. */
export function asMarkdown(blocks: readonly Block[]): string {
  const parts = blocks.map((block) => (Array.isArray(block) ? block.map(plain).join('  \n') : table(block).join('\n')));
  return `${parts.join('\n\n')}\n`;
}
