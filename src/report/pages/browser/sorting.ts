/** A click on a heading sorts the stages by its column, and another reverses them. The total stays last. */
export function offerSorting(table: HTMLTableElement): void {
  const headings = [...table.querySelectorAll<HTMLElement>('thead th')];
  const rows = [...table.querySelectorAll<HTMLTableRowElement>('tr.stage')];
  const byName = new Intl.Collator(undefined, { numeric: true });
  for (const [column, heading] of headings.entries()) {
    heading.addEventListener('click', () => {
      // Names start from A, and figures from the largest.
      const rising = heading.ariaSort ? heading.ariaSort === 'descending' : column === 0;
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = rising ? 'ascending' : 'descending';
      const cells = rows.map((row) => {
        const cell = row.cells[column];
        return { row, name: cell?.textContent ?? '', value: cell?.dataset.value };
      });
      const known = cells.filter(({ value }) => column === 0 || value !== undefined);
      known.sort(
        (a, b) =>
          (rising ? 1 : -1) * (column === 0 ? byName.compare(a.name, b.name) : Number(a.value) - Number(b.value)),
      );
      const sorted = new DocumentFragment();
      // Moved to the front, they leave those with no figure after them in either order.
      for (const { row } of known) sorted.append(row);
      table.tBodies[0]?.prepend(sorted);
    });
  }
}
