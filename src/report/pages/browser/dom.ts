/** Strings become text nodes, so a name can never become markup. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no #${id}.`);
  return found;
}

export function showNotices(parent: HTMLElement, messages: readonly string[]): void {
  // Replacing them would undo the selection of a reader who is copying a remedy.
  if (parent.textContent !== messages.join(''))
    parent.replaceChildren(...messages.map((message) => element('p', 'notice', message)));
}
