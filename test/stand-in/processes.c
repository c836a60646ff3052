// The `processes` setting lists them as PID:MIB:PERCENT, with :g after one that only draws. -1 MiB is unknown.
#include <stdlib.h>
#include <string.h>

#include "stand-in.h"

typedef struct {
  unsigned pid;
  uint64_t bytes;
  unsigned gpuInstanceId, computeInstanceId;
} ProcessInfo;

typedef struct {
  unsigned pid;
  uint64_t micros;
  unsigned sm, memory, encoder, decoder;
} ProcessSample;

typedef struct {
  unsigned pid, percent;
  int mebibytes;
  char kind;
} Process;

static int next_process(const char **list, Process *process) {
  *list = strchr(*list, ',');
  *process = (Process){0};
  return *list && sscanf(++*list, "%u:%d:%u:%c", &process->pid, &process->mebibytes, &process->percent, &process->kind) >= 3;
}

static int list_processes(const Device *device, char kind, unsigned *count, char *entries) {
  const Card *card = &cards[device->card];
  if (card->migInstances && device->instance < 0) return NO_PERMISSION;
  double version = atof(card->driverVersion);
  size_t size = version >= 535.43 && version < 535.87 ? 32 : sizeof(ProcessInfo);
  unsigned room = *count;
  *count = 0;
  Process process;
  for (const char *list = card->processes; next_process(&list, &process);) {
    if (process.kind != kind || (card->migInstances && device->instance != card->migBusyInstance)) continue;
    ProcessInfo info = {process.pid, process.mebibytes < 0 ? UINT64_MAX : (uint64_t)process.mebibytes << 20, -1, -1};
    if (*count < room) memcpy(entries + *count * size, &info, sizeof info);
    ++*count;
  }
  return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

#define LIST(function, kind)                                        \
  EXPORT function(Device *device, unsigned *count, char *entries) { \
    DEVICE_CALL(device);                                            \
    return list_processes(device, kind, count, entries);            \
  }

LIST(nvmlDeviceGetComputeRunningProcesses_v2, 0)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, 'g')
#ifndef OLD_DRIVER
LIST(nvmlDeviceGetComputeRunningProcesses_v3, 0)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, 'g')
#endif

EXPORT nvmlDeviceGetProcessUtilization(Device *device, ProcessSample *samples, unsigned *count, uint64_t last_seen) {
  DEVICE_CALL(device);
  if (card->migInstances) return NOT_SUPPORTED;
  uint64_t micros = last_update(card, card->utilizationPeriodMillis) * 1000;
  unsigned room = samples ? *count : 0;
  *count = 0;
  Process process;
  for (const char *list = card->processes; micros > last_seen && next_process(&list, &process);) {
    if (!process.percent) continue;
    if (*count < room) samples[*count] = (ProcessSample){process.pid, micros, process.percent, 0, 0, 0};
    ++*count;
  }
  return *count > room ? INSUFFICIENT_SIZE : *count ? SUCCESS : NOT_FOUND;
}
