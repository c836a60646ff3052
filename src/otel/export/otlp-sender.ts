import { setTimeout as sleep } from 'node:timers/promises';
import { type ExportResult, ExportResultCode } from '@opentelemetry/core';
import { messageOf } from '../../model/problems.ts';
import { inBackground, onRejection } from './otlp-background.ts';

interface Exporter<Batch> {
  export(batch: Batch, done: (result: ExportResult) => void): void;
}

export type ExporterClass<Batch> = new (config: object) => Exporter<Batch>;

/** The exporters retry a dead receiver for ten seconds, which would hold up the application's exit. */
const LAST_EXPORT_MILLIS = 2000;
/**
 * The SDK keeps the process alive while it awaits an export, so a slower one goes on in the background. At most 25
 * then overlap, of the 30 that an exporter takes.
 */
const AWAITED_MILLIS = 400;
const LONGEST_REASON = 300;

/** One signal's exporter, as the SDK sees it. It never holds up an exit for long, and reports every failure. */
export class OtlpSender<Batch> {
  /** The process is ending, so new exports get little time. */
  hurried = false;
  #exporters: Record<'patient' | 'hurried', Exporter<Batch>> | undefined;
  readonly #onFailure: (reason: string) => void;
  readonly #results = new Set<Promise<ExportResult>>();
  /** For each export under way, what puts it on the clock. */
  readonly #underWay = new Set<() => void>();

  constructor(onFailure: (reason: string) => void) {
    // A reason may be the receiver's own text.
    this.#onFailure = (reason) => onFailure(reason.replace(/\p{Cc}+/gu, ' ').slice(0, LONGEST_REASON));
  }

  /** Sets where the exports go from now on. */
  aim(Create: ExporterClass<Batch>, config: object): void {
    this.#exporters = {
      patient: inBackground(new Create(config)),
      hurried: inBackground(new Create({ ...config, timeoutMillis: LAST_EXPORT_MILLIS })),
    };
    for (const exporter of Object.values(this.#exporters))
      onRejection(exporter, (reason) => this.#onFailure(`the receiver rejected data${reason && `: ${reason}`}`));
  }

  export(batch: Batch, done: (result: ExportResult) => void): void {
    const settled = this.#send(batch).then((result) => {
      this.#results.delete(settled);
      if (result.error) this.#onFailure(messageOf(result.error) || 'no answer');
      return result;
    });
    this.#results.add(settled);
    const slow = sleep(AWAITED_MILLIS, { code: ExportResultCode.SUCCESS }, { ref: false });
    void Promise.race([settled, slow]).then(done);
  }

  async forceFlush(): Promise<void> {
    await Promise.all(this.#results);
  }

  shutdown(): Promise<void> {
    return this.forceFlush();
  }

  /** Gives the exports under way a little longer, and keeps the process alive for that long. */
  hurry(): void {
    for (const hurry of this.#underWay) hurry();
  }

  async #send(batch: Batch): Promise<ExportResult> {
    let timer: NodeJS.Timeout | undefined;
    let hurry = (): void => {};
    try {
      return await new Promise<ExportResult>((resolve, reject) => {
        hurry = () => {
          timer ??= setTimeout(reject, LAST_EXPORT_MILLIS, new Error('it was not accepted before the exit'));
        };
        this.#underWay.add(hurry);
        if (this.hurried) hurry();
        this.#exporters?.[this.hurried ? 'hurried' : 'patient'].export(batch, resolve);
      });
    } catch (error) {
      return { code: ExportResultCode.FAILED, error: new Error(messageOf(error)) };
    } finally {
      clearTimeout(timer);
      this.#underWay.delete(hurry);
    }
  }
}
