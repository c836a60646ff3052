/** The HTTP status and the gRPC code of each. Python's exporters drop a batch on 429 and retry it on 503. */
const STATUSES = {
  malformed: [400, 3],
  unknown: [404, 12],
  wrong_method: [405, 12],
  too_large: [413, 8],
  unsupported: [415, 12],
  internal: [500, 13],
  unavailable: [503, 14],
} as const;

/** Why a request is not taken, as its sender is told. */
export class Refusal extends Error {
  readonly httpStatus: number;
  readonly grpcCode: number;

  constructor(kind: keyof typeof STATUSES, message: string) {
    super(message);
    [this.httpStatus, this.grpcCode] = STATUSES[kind];
  }
}
