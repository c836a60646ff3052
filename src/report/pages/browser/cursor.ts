import { clamp } from '../../../model/numbers.ts';
import type { Interval } from '../../charts/curve.ts';
import { element } from './dom.ts';

const OFFSET = 14;

/** The panels within the chart's container, in pixels, and the time that they show now. */
export interface Area {
  left: number;
  width: number;
  top: number;
  bottom: number;
  view: Interval;
}

/** A line through the panels, with a readout beside it. ECharts' own would snap to the nearest reading. */
export class Cursor {
  /** Where it is, while it shows. */
  seconds: number | undefined;
  readonly #container: HTMLElement;
  readonly #area: () => Area;
  readonly #describe: (seconds: number, secondsPerPixel: number) => HTMLElement[];
  readonly #line = element('div', 'cursor');
  readonly #readout = element('div', 'tooltip');
  /** In the container, while the pointer is what moved it last. */
  #pointer: { x: number; y: number } | undefined;

  constructor(
    container: HTMLElement,
    area: () => Area,
    describe: (seconds: number, perPixel: number) => HTMLElement[],
  ) {
    this.#container = container;
    this.#area = area;
    this.#describe = describe;
    this.#readout.ariaLive = 'polite';
    this.#readout.ariaAtomic = 'true';
    container.after(this.#line, this.#readout);
    this.moveTo(undefined);
    for (const type of ['pointermove', 'pointerdown'] as const) {
      container.addEventListener(type, ({ clientX, clientY }) => {
        const { x, y } = container.getBoundingClientRect();
        this.#pointer = { x: clientX - x, y: clientY - y };
        this.refresh();
      });
    }
    // A finger leaves as soon as it has tapped.
    container.addEventListener('pointerleave', ({ pointerType }) => pointerType === 'touch' || this.moveTo(undefined));
    container.addEventListener('blur', () => this.moveTo(undefined));
  }

  moveTo(seconds: number | undefined): void {
    this.#pointer = undefined;
    this.seconds = seconds;
    this.refresh();
  }

  /** Call when the view has changed. */
  refresh(): void {
    const { left, width, top, bottom, view } = this.#area();
    const perPixel = (view.to - view.from) / width;
    const pointer = this.#pointer;
    if (pointer)
      this.seconds = pointer.y < top || pointer.y > bottom ? undefined : view.from + (pointer.x - left) * perPixel;
    if (this.seconds !== undefined && !(this.seconds >= view.from && this.seconds <= view.to)) this.seconds = undefined;
    this.#line.hidden = this.seconds === undefined;
    this.#readout.replaceChildren(...(this.seconds === undefined ? [] : this.#describe(this.seconds, perPixel)));
    if (this.seconds === undefined) return;
    const x = left + (this.seconds - view.from) / perPixel;
    Object.assign(this.#line.style, { left: `${x}px`, top: `${top}px`, height: `${bottom - top}px` });
    const { offsetWidth, offsetHeight } = this.#readout;
    const { clientWidth, clientHeight } = this.#container;
    const beside = x + OFFSET + offsetWidth <= clientWidth ? x + OFFSET : x - OFFSET - offsetWidth;
    const below = (pointer?.y ?? Math.max(top + 60, -this.#container.getBoundingClientRect().y)) + OFFSET;
    Object.assign(this.#readout.style, {
      left: `${Math.max(0, beside)}px`,
      top: `${clamp(below, 0, clientHeight - offsetHeight)}px`,
    });
  }
}
