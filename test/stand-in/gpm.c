// GPU performance monitoring: means between two samples, which must be over 100 ms apart. They may be late.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stand-in.h"

#ifndef OLD_DRIVER
typedef struct {
  int card, loaded;
  double time;
} Sample;

typedef struct {
  unsigned id;
  int status;
  double value;
  char *labels[3];
} Metric;

typedef struct {
  unsigned version, count;
  Sample *first, *second;
  Metric metrics[333];
} MetricsGet;

typedef struct {
  unsigned version, supported;
} Support;

static int has_gpm(const Card *card) { return strcmp(card->gpm, "off") != 0; }

EXPORT nvmlGpmQueryDeviceSupport(Device *device, Support *support) {
  DEVICE_CALL(device);
  if (support->version != 1) return VERSION_MISMATCH;
  support->supported = has_gpm(card);
  return SUCCESS;
}

EXPORT nvmlGpmSampleAlloc(Sample **sample) {
  CALL(NULL);
  *sample = calloc(1, sizeof(Sample));
  return SUCCESS;
}

EXPORT nvmlGpmSampleFree(Sample *sample) {
  CALL(NULL);
  free(sample);
  return SUCCESS;
}

EXPORT nvmlGpmSampleGet(Device *device, Sample *sample) {
  DEVICE_CALL(device);
  if (!has_gpm(card)) return NOT_SUPPORTED;
  if (!sample || device->instance >= 0) return INVALID_ARGUMENT;
  take_millis(card, card->gpmReadMillis);
  *sample = (Sample){device->card, 1, now()};
  return SUCCESS;
}

EXPORT nvmlGpmMigSampleGet(Device *device, unsigned id, Sample *sample) {
  DEVICE_CALL(device);
  if (!has_gpm(card) || !card->migInstances) return NOT_SUPPORTED;
  if (!sample || device->instance >= 0 || id < 1 || id > card->migInstances) return INVALID_ARGUMENT;
  *sample = (Sample){device->card, id - 1 == card->migBusyInstance, now()};
  return SUCCESS;
}

static double described(const Card *card, const Sample *sample) {
  double time = sample->time - card->gpmLagMillis, step = card->gpmStepMillis;
  return step ? floor(time / step) * step : time;
}

// Percent, or MiB/s for PCIe, while the card is fully busy. Negative for a metric that it lacks.
static double full_scale(const Card *card, unsigned id) {
  switch (id) {
    case 2: return card->smRatio * 100;
    case 3: return 30;
    case 5: return 20;
    case 10: return card->dramRatio * 100;
    case 20: return 100;
    case 21: return 200;
    default: return -1;
  }
}

EXPORT nvmlGpmMetricsGet(MetricsGet *request) {
  CALL(NULL);
  if (request->version != 1) return VERSION_MISMATCH;
  const Sample *first = request->first, *second = request->second;
  if (!first || !second || !first->time || first->card != second->card) return INVALID_ARGUMENT;
  if (request->count > 333 || second->time - first->time <= 100) return INVALID_ARGUMENT;
  const Card *card = &cards[first->card];
  double from = described(card, first), to = described(card, second);
  double busy_millis = true_busy_millis(first->card, to) - true_busy_millis(first->card, from);
  double busy = second->loaded && strcmp(card->gpm, "zeros") ? busy_millis / (to - from) : 0;
  for (Metric *metric = request->metrics; metric < request->metrics + request->count; metric++) {
    double scale = full_scale(card, metric->id);
    metric->status = scale < 0 ? NOT_SUPPORTED : SUCCESS;
    metric->value = scale < 0 ? 0 : busy * scale;
  }
  return SUCCESS;
}
#endif
