/**
 * - `shared`: this user's poller, found or started.
 * - `private`: one of our own.
 * - `guest`: the one at `socketPath`, which somebody else starts.
 * - `host`: one of our own that also listens at `socketPath`.
 */
export type PollerChoice =
  | { role: 'shared' | 'private' }
  | { role: 'guest'; socketPath: string }
  | { role: 'host'; socketPath: string; socketMode: number };

export function choosePoller({ socketPath }: { socketPath?: string | false }): PollerChoice {
  return socketPath ? { role: 'guest', socketPath } : { role: socketPath === false ? 'private' : 'shared' };
}
