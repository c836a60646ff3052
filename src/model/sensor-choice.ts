// Where a reading has two sensors for one quantity, these choose the better.
import type { SensorValues } from './reading.ts';

export type ActivitySource = 'gpm' | 'busy_time';

export function wattsOf({ instantWatts, averageWatts, countedWatts }: SensorValues): number | undefined {
  return instantWatts ?? averageWatts ?? countedWatts;
}

export function activitySourceOf({ gpm }: SensorValues): ActivitySource {
  return gpm ? 'gpm' : 'busy_time';
}

export function smActivityOf({ gpm, utilization }: SensorValues): number | undefined {
  return gpm ? gpm.smUtilization : utilization;
}

export function memoryActivityOf({ gpm, memoryUtilization }: SensorValues): number | undefined {
  return gpm ? gpm.dramUtilization : memoryUtilization;
}
