// The driver's rings of power and utilisation samples.
#include <math.h>
#include <string.h>
#include <time.h>

#include "stand-in.h"

#define POWER_SLOTS 119
#define UTILIZATION_SLOTS 71

typedef struct {
  uint64_t micros;
  unsigned value, unused;
} Sample;

static double clock_lead(const Card *card) {
  if (!strcmp(card->ringClock, "monotonic")) return 0;
  if (!strcmp(card->ringClock, "unknown")) return 5e9;
  struct timespec wall;
  clock_gettime(CLOCK_REALTIME, &wall);
  return wall.tv_sec * 1e3 + wall.tv_nsec / 1e6 - now();
}

// Each is stamped up to a sixth of a period off the grid, and averages one period around a moment before that.
static double power_sample(int index, double slot, double *stamp) {
  const Card *card = &cards[index];
  double period = card->ringPeriodMillis;
  *stamp = card->epoch + (slot + sin(slot * 2.399963) / 6) * period;
  if (card->frozenWatts) return card->frozenWatts * 1000;
  double watts = mean_watts(index, *stamp - card->ringLagMillis + period / 2, period);
  return watts * card->ringScale * (1 + card->noise * sin(slot * 1.7)) * 1000;
}

static double busy_sample(int index, double slot, double ratio, double *stamp) {
  const Card *card = &cards[index];
  *stamp = card->epoch + card->phaseMillis + slot * card->utilizationPeriodMillis;
  return sensed_busy(index, *stamp, card->utilizationPeriodMillis) * ratio * 100;
}

EXPORT nvmlDeviceGetSamples(Device *device, unsigned type, uint64_t last_seen, int *value_type, unsigned *count,
                            Sample *samples) {
  DEVICE_CALL(device);
  if (!strcmp(card->rings, "off") || type > 2 || (type > 0 && card->migInstances)) return NOT_SUPPORTED;
  unsigned slots = type == 0 ? POWER_SLOTS : UTILIZATION_SLOTS, found = 0;
  *value_type = 1;
  if (!samples) return *count = slots, SUCCESS;
  take_millis(card, type == 0 ? card->ringReadMillis : card->utilizationRingReadMillis);
  if (!strcmp(card->rings, "empty")) return NOT_FOUND;
  double time = now(), lead = clock_lead(card);
  double newest = floor((time - card->epoch) / (type == 0 ? card->ringPeriodMillis : card->utilizationPeriodMillis));
  for (unsigned at = 0; at < slots && found < *count; at++) {
    // An unordered ring is given as it lies in memory.
    double back = strcmp(card->rings, "unordered") ? slots - 1 - at : fmod(newest + slots - at, slots), stamp;
    double value = type == 0 ? power_sample(device->card, newest - back, &stamp)
                             : busy_sample(device->card, newest - back, type == 1 ? 1 : card->memoryUtilizationRatio, &stamp);
    uint64_t micros = fmax(0, stamp + lead) * 1000;
    if (stamp <= time && micros > last_seen) samples[found++] = (Sample){micros, round(value), ~0u};
  }
  *count = found;
  return found ? SUCCESS : NOT_FOUND;
}
