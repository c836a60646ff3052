import type { Address } from '../model/address.ts';
import { type Problem, type ProblemCode, problem } from '../model/problems.ts';
import type { Post } from './conventions.ts';
import type { Call, Route } from './router.ts';

const LITELLM_PORT = 4000;
/** People borrow these names for local models, so they are grounds for a hint and for nothing more. */
const HOSTED_NAME = /(^|\/)(gpt-[3-9]|chatgpt|o[1-9](-|$)|claude-|gemini-|grok-|text-embedding-[3a])/i;
const MAX_ADDRESSES = 100;

/** Says, once for an address, where the `servers` option would change what is measured. */
export class Hints {
  readonly #warn: (warning: Problem) => void;
  readonly #given = new Set<string>();

  constructor(warn: (warning: Problem) => void) {
    this.#warn = warn;
  }

  notInServers({ address }: Call): void {
    this.#once('not_in_servers', address, (where) => `Calls to ${where} are not measured`);
  }

  unlistedRoute({ address, path }: Post): void {
    // Far more databases than model servers take a POST at their root.
    if (path !== '/') this.#once('unlisted_route', address, (where) => `POST ${path} to ${where} is not measured`);
  }

  noteLocal({ address, model = '' }: Call, { listed }: Route): void {
    if (listed || (address?.port !== LITELLM_PORT && !HOSTED_NAME.test(model))) return;
    this.#once('maybe_gateway', address, (where) => `Calls to ${where} are measured as this machine's work`);
  }

  #once(code: ProblemCode, address: Address | undefined, what: (where: string) => string): void {
    if (!address) return;
    const where = address.port === undefined ? address.host : `${address.host}:${address.port}`;
    if (this.#given.size >= MAX_ADDRESSES || this.#given.has(code + where)) return;
    this.#given.add(code + where);
    this.#warn(problem(code, what(where)));
  }
}
