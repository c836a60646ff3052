// A stand-in for libnvidia-ml.so.1, with lagging sensors and a known true energy.
//
// NVML_STAND_IN names the scenario file. Beside it lie `load`, `losses` and `calls/PID`. Every time is
// CLOCK_MONOTONIC in milliseconds, so all processes that load the library see the same cards.
#pragma once
#include <stdint.h>
#include <stdio.h>

#define EXPORT __attribute__((visibility("default"))) int
#define MAX_CARDS 16
#define MAX_INSTANCES 7

enum {
  SUCCESS = 0,
  UNINITIALIZED = 1,
  INVALID_ARGUMENT = 2,
  NOT_SUPPORTED = 3,
  NO_PERMISSION = 4,
  NOT_FOUND = 6,
  INSUFFICIENT_SIZE = 7,
  VERSION_MISMATCH = 25,
};

// test/support/scenario.ts gives each setting's meaning and default.
#define NUMBER_SETTINGS(X)                                                                                          \
  X(architecture) X(idleWatts) X(limitWatts) X(periodMillis) X(phaseMillis) X(instantWindowMillis)                  \
  X(averageWindowMillis) X(utilizationPeriodMillis) X(noise) X(counterScale) X(counterLossMillis) X(counterResetAt) \
  X(spikeAt) X(unifiedMemory) X(memoryTotalBytes) X(memoryUsedBytes) X(memoryUtilizationRatio) X(smRatio)           \
  X(dramRatio) X(migInstances) X(migBusyInstance) X(denied) X(throttleBits) X(eccCorrected) X(eccUncorrected)       \
  X(celsius) X(energyReadMillis) X(hang) X(segfault) X(status) X(garbage) X(cardCount) X(epoch) X(initStatus)       \
  X(initHang) X(initMillis) X(spins) X(gpmReadMillis) X(gpmLagMillis) X(gpmStepMillis) X(slowReadMillis)          \
  X(utilizationWindowMillis) X(ringPeriodMillis) X(ringLagMillis) X(ringScale) X(ringReadMillis)                    \
  X(utilizationRingReadMillis) X(frozenWatts) X(frozenUtilization) X(recoveryAction) X(migGeneration)
#define TEXT_SETTINGS(X) X(name) X(uuid) X(busId) X(gpm) X(unsupported) X(processes) X(driverVersion) X(rings) X(ringClock)

typedef struct {
#define X(key) double key;
  NUMBER_SETTINGS(X)
#undef X
#define X(key) char key[1024];
  TEXT_SETTINGS(X)
#undef X
} Card;

// What an nvmlDevice_t points at. `instance` is -1 for a whole card.
typedef struct {
  int card, instance;
} Device;

// scenario.c
extern Card cards[MAX_CARDS];
double now(void);
const char *beside_scenario(const char *name);
int next_line(FILE *file, char *line, int size);
void refresh_scenario(void);

// load.c: integrals since the epoch, in mJ and in busy milliseconds
void refresh_load(void);
double true_millijoules(int card, double time);
double true_busy_millis(int card, double time);

// sensors.c
double last_update(const Card *card, double period);
double mean_watts(int card, double end, double window);
double sensed_busy(int card, double end, double window);

// calls.c
uint64_t *tally(const char *name);

// driver.c
int enter(const char *function, const Device *device);
void leave(const int *status);
void sleep_millis(double millis);
void take_millis(const Card *card, double millis);
int copy_text(char *buffer, unsigned size, const char *text);
Device *handle_of(int card, int instance);

// Counts the call, acts out any fault, and holds the lock until the function returns.
#define CALL(device)                                                     \
  __attribute__((cleanup(leave))) int entered = enter(__func__, device); \
  if (entered != SUCCESS) return entered

#define DEVICE_CALL(device)             \
  if (!device) return INVALID_ARGUMENT; \
  CALL(device);                         \
  __attribute__((unused)) const Card *card = &cards[device->card]
