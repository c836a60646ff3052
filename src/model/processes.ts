/** What /proc says of a process. All of it is other people's text. */
export interface Identity {
  name?: string;
  containerId?: string;
  podUid?: string;
  /** In clock ticks since boot. It tells a process from an earlier one with its pid. */
  startedAt?: number;
}

export interface GpuProcess extends Identity {
  pid: number;
  memoryBytes?: number;
  /** The share of time since the previous list in which it ran. */
  utilization?: number;
}

/** What a driver says of who is on one GPU. */
export interface Occupants {
  /** Absent if the driver will not say. */
  processes?: GpuProcess[];
  /** The utilisation of processes that are not listed. `unknown`: the card may be busy with work that nobody shows. */
  others?: number | 'unknown';
  /** Why these pids may not be those of /proc, and so have no names. */
  untrusted?: string;
}

export interface ProcessList extends Occupants {
  uuid: string;
  time: number;
  /** How many were left out for the limit. */
  omitted?: number;
}

/** Between two lists. The calls take milliseconds, and hold a lock of the driver's. */
export const LIST_MILLIS = 1000;
