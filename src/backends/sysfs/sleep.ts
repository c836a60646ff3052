import type { Sensors } from '../../model/sensors.ts';
import type { Place } from './driver.ts';
import type { Folder } from './files.ts';

/** A card that has been idle for this long is left alone. */
const IDLE_MILLIS = 2000;
const IDLE_UTILIZATION = 0.05;
/** Of its power limit, where nothing says how busy it is. */
const IDLE_POWER = 0.2;
/** amdgpu's, for a kernel that does not say. */
const DEFAULT_DELAY_MILLIS = 5000;
const MARGIN_MILLIS = 2000;
/** One that stayed awake when left alone has some other user, and is read for this long before the next try. */
const HELD_MILLIS = 30_000;

/** Reading this wakes nothing. */
export function isSuspended(device: Folder): boolean {
  return /^(suspend|resum)/.test(device.text('power/runtime_status') ?? '');
}

/**
 * Keeps the poller's hands off a card that the kernel suspends when idle. Any read of a sensor would wake it, or
 * start its countdown again.
 */
export class Sleep {
  /** The card's, less the activity that it reports just after waking. */
  readonly sensors: Sensors;
  readonly #place: Place;
  readonly #now: () => number;
  #suspendedAt = -Infinity;
  /** It is read until then, however idle. */
  #readUntil: number | undefined;
  #aloneUntil: number | undefined;
  #utilization: number | undefined;

  constructor(place: Place, sensors: Sensors, wakeMillis: number, now: () => number) {
    this.#place = place;
    this.#now = now;
    this.sensors = {
      ...sensors,
      utilization: () => {
        const values = now() - this.#suspendedAt > wakeMillis ? sensors.utilization?.() : undefined;
        this.#utilization = values?.utilization;
        return values;
      },
    };
  }

  /** Call before each poll. */
  isDormant(working: boolean): boolean {
    const time = this.#now();
    const { device } = this.#place;
    if (isSuspended(device)) {
      this.#suspendedAt = time;
      this.#readUntil = undefined;
      this.#aloneUntil = undefined;
      return true;
    }
    const alone = this.#aloneUntil !== undefined;
    if (time >= (this.#aloneUntil ?? Infinity)) this.#readFor(HELD_MILLIS);
    else if (working || this.#readUntil === undefined || (this.#utilization ?? 0) > IDLE_UTILIZATION) {
      this.#readFor(IDLE_MILLIS);
    } else if (time >= this.#readUntil) {
      if (this.#staysAwake() || (!alone && this.#drawsPower())) this.#readFor(IDLE_MILLIS);
      else if (!alone) {
        const delay = device.number('power/autosuspend_delay_ms') ?? DEFAULT_DELAY_MILLIS;
        this.#aloneUntil = time + delay + MARGIN_MILLIS;
      }
    }
    return this.#aloneUntil !== undefined;
  }

  #readFor(millis: number): void {
    this.#aloneUntil = undefined;
    this.#readUntil = Math.max(this.#readUntil ?? 0, this.#now() + millis);
  }

  /** It would not suspend whatever we did. None of these files is a sensor. */
  #staysAwake(): boolean {
    const { card, device } = this.#place;
    const lit = (output: string): boolean =>
      card.text(`${output}/enabled`) === 'enabled' && card.text(`${output}/dpms`) === 'On';
    return (
      device.text('power/control') !== 'auto' ||
      device.text('power/runtime_status') !== 'active' ||
      (device.number('power/runtime_usage') ?? 0) > 0 ||
      card.list(/^card\d+-/).some(lit)
    );
  }

  #drawsPower(): boolean {
    if (this.#utilization !== undefined) return false;
    const { averageWatts, slow } = this.sensors;
    return (averageWatts?.() ?? 0) > IDLE_POWER * (slow?.().powerLimitWatts ?? Infinity);
  }
}
