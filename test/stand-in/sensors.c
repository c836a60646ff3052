// Power, energy and utilisation. Each value changes on a grid, and describes the time before the grid point.
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand-in.h"

#define COUNTER_AT_EPOCH_MILLIJOULES 4.2e12
#define SPIKE_MILLIWATTS 4666000
#define FIELD_POWER_INSTANT 186
#define FIELD_RECOVERY_ACTION 230
#define VALUE_TYPE_UNSIGNED_INT 1

// Shared between processes, because a read spoils the counter for every reader.
typedef struct {
  double update, pending_millijoules, lost_millijoules;
} Loss;

typedef struct {
  unsigned fieldId, scopeId;
  int64_t timestamp, latencyUsec;
  int valueType, status;
  union {
    unsigned narrow;
    uint64_t wide;
  } value;
} FieldValue;

typedef struct {
  unsigned gpu, memory;
} Utilization;

double last_update(const Card *card, double period) {
  double origin = card->epoch + card->phaseMillis;
  return origin + floor((now() - origin) / period) * period;
}

double mean_watts(int card, double end, double window) {
  return (true_millijoules(card, end) - true_millijoules(card, end - window)) / window;
}

double sensed_busy(int card, double end, double window) {
  if (cards[card].frozenUtilization >= 0) return cards[card].frozenUtilization;
  return (true_busy_millis(card, end) - true_busy_millis(card, end - window)) / window;
}

static unsigned sensed_milliwatts(int index, double window) {
  const Card *card = &cards[index];
  if (card->frozenWatts) return card->frozenWatts * 1000;
  double update = last_update(card, card->periodMillis);
  double wobble = sin(round((update - card->epoch) / card->periodMillis) * 2.399963 + index + window);
  return round(mean_watts(index, update, window) * (1 + card->noise * wobble) * 1000);
}

// Charges this read to the next update, so that the counter never steps back. Returns what is lost so far.
static double disturb_counter(int index, double update) {
  static Loss *losses;
  const Card *card = &cards[index];
  if (!losses && !card->counterLossMillis) return 0;
  if (!losses) {
    int file = open(beside_scenario("losses"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(file, MAX_CARDS * sizeof(Loss))) return 0;
    losses = mmap(NULL, MAX_CARDS * sizeof(Loss), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
  }
  Loss *loss = &losses[index];
  if (update > loss->update) {
    double gained = true_millijoules(index, update) - true_millijoules(index, loss->update);
    *loss = (Loss){update, 0, loss->lost_millijoules + fmin(loss->pending_millijoules, gained)};
  }
  loss->pending_millijoules += mean_watts(index, now(), 1) * card->counterLossMillis;
  return loss->lost_millijoules;
}

EXPORT nvmlDeviceGetTotalEnergyConsumption(Device *device, uint64_t *millijoules) {
  DEVICE_CALL(device);
  take_millis(card, card->energyReadMillis / 2);
  double update = last_update(card, card->periodMillis);
  double counted = true_millijoules(device->card, update) - disturb_counter(device->card, update);
  if (card->counterResetAt && now() >= card->counterResetAt) {
    *millijoules = fmax(0, counted - true_millijoules(device->card, card->counterResetAt)) * card->counterScale;
  } else {
    *millijoules = COUNTER_AT_EPOCH_MILLIJOULES + counted * card->counterScale;
  }
  take_millis(card, card->energyReadMillis / 2);
  return SUCCESS;
}

EXPORT nvmlDeviceGetPowerUsage(Device *device, unsigned *milliwatts) {
  DEVICE_CALL(device);
  *milliwatts = sensed_milliwatts(device->card, card->averageWindowMillis);
  return SUCCESS;
}

static int has_instant_power(const FieldValue *field) {
#ifdef OLD_DRIVER
  (void)field;
  return 0;
#else
  return field->fieldId == FIELD_POWER_INSTANT && field->scopeId == 0;
#endif
}

EXPORT nvmlDeviceGetFieldValues(Device *device, int count, FieldValue *fields) {
  DEVICE_CALL(device);
  double update = last_update(card, card->periodMillis);
  int spiking = card->spikeAt && update >= card->spikeAt && update < card->spikeAt + card->periodMillis;
  for (FieldValue *field = fields; field < fields + count; field++) {
#ifndef OLD_DRIVER
    if (field->fieldId == FIELD_RECOVERY_ACTION) {
      *field = (FieldValue){field->fieldId, .valueType = VALUE_TYPE_UNSIGNED_INT, .value.narrow = card->recoveryAction};
      continue;
    }
#endif
    field->status = has_instant_power(field) ? SUCCESS : NOT_SUPPORTED;
    if (field->status != SUCCESS) continue;
    disturb_counter(device->card, update);
    field->valueType = VALUE_TYPE_UNSIGNED_INT;
    // The unused half of the union is not cleared, to catch a reader that takes all 64 bits.
    field->value.wide = UINT64_MAX;
    field->value.narrow = spiking ? SPIKE_MILLIWATTS : sensed_milliwatts(device->card, card->instantWindowMillis);
  }
  return SUCCESS;
}

EXPORT nvmlDeviceGetUtilizationRates(Device *device, Utilization *utilization) {
  DEVICE_CALL(device);
  if (card->migInstances) return NOT_SUPPORTED;
  double period = card->utilizationPeriodMillis;
  double busy = sensed_busy(device->card, last_update(card, period), fmin(period, card->utilizationWindowMillis));
  utilization->gpu = round(busy * 100);
  utilization->memory = card->unifiedMemory ? 0 : round(busy * card->memoryUtilizationRatio * 100);
  return SUCCESS;
}
