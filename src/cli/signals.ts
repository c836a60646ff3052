import { constants } from 'node:os';

/** Those that ask a command to stop. */
export const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** As a shell would give it. */
export const exitCodeOf = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];
