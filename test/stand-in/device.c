// What a card says of itself, and the readings that do not follow the load.
#include "stand-in.h"

#define RESERVED_BYTES (256ull << 20)

typedef struct {
  char legacyBusId[16];
  unsigned domain, bus, device, deviceId, subsystemId;
  char busId[32];
} PciInfo;

typedef struct {
  uint64_t total, free, used;
} Memory;

typedef struct {
  unsigned version;
  uint64_t total, reserved, free, used;
} MemoryV2;

typedef struct {
  unsigned version, sensor;
  int celsius;
} Temperature;

#define GETTER(function, type, value)          \
  EXPORT function(Device *device, type *out) { \
    DEVICE_CALL(device);                       \
    *out = value;                              \
    return SUCCESS;                            \
  }

GETTER(nvmlDeviceGetArchitecture, unsigned, card->architecture)
GETTER(nvmlDeviceGetEnforcedPowerLimit, unsigned, card->limitWatts * 1000)
GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, uint64_t, card->throttleBits)
GETTER(nvmlDeviceGetFanSpeed, unsigned, 40)

EXPORT nvmlDeviceGetName(Device *device, char *name, unsigned size) {
  DEVICE_CALL(device);
  char text[1100];
  snprintf(text, sizeof text, "%s%s", card->name, device->instance < 0 ? "" : " MIG 1g.10gb");
  return copy_text(name, size, text);
}

// An instance's UUID is its card's, with MIG- for GPU- and its own number, in its generation, as the first digit.
EXPORT nvmlDeviceGetUUID(Device *device, char *uuid, unsigned size) {
  DEVICE_CALL(device);
  if (device->instance < 0) return copy_text(uuid, size, card->uuid);
  char text[1100];
  snprintf(text, sizeof text, "MIG-%x%s", device->instance + (int)card->migGeneration * 8, card->uuid + 5);
  return copy_text(uuid, size, text);
}

EXPORT nvmlDeviceGetPciInfo_v3(Device *device, PciInfo *pci) {
  DEVICE_CALL(device);
  *pci = (PciInfo){0};
  sscanf(card->busId, "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
  return copy_text(pci->busId, sizeof pci->busId, card->busId);
}

static int read_memory(const Device *device, MemoryV2 *memory) {
  const Card *card = &cards[device->card];
  if (card->unifiedMemory) return NOT_SUPPORTED;
  if (card->migInstances && device->instance < 0) return NO_PERMISSION;
  int parts = card->migInstances ? card->migInstances : 1;
  memory->total = card->memoryTotalBytes / parts;
  memory->used = card->memoryUsedBytes / parts;
  memory->reserved = RESERVED_BYTES / parts;
  memory->free = memory->total - memory->used - memory->reserved;
  return SUCCESS;
}

EXPORT nvmlDeviceGetMemoryInfo(Device *device, Memory *memory) {
  DEVICE_CALL(device);
  MemoryV2 full;
  int status = read_memory(device, &full);
  if (status == SUCCESS) *memory = (Memory){full.total, full.free, full.used + full.reserved};
  return status;
}

EXPORT nvmlDeviceGetTemperature(Device *device, int sensor, unsigned *celsius) {
  DEVICE_CALL(device);
  if (sensor != 0) return INVALID_ARGUMENT;
  *celsius = card->celsius;
  return SUCCESS;
}

// Megahertz for graphics, SM, memory and video.
static int read_clock(const unsigned clocks[4], unsigned type, unsigned *megahertz) {
  if (type > 3) return INVALID_ARGUMENT;
  *megahertz = clocks[type];
  return SUCCESS;
}

EXPORT nvmlDeviceGetClockInfo(Device *device, unsigned type, unsigned *megahertz) {
  DEVICE_CALL(device);
  return read_clock((unsigned[]){2505, 2520, 10501, 1965}, type, megahertz);
}

EXPORT nvmlDeviceGetMaxClockInfo(Device *device, unsigned type, unsigned *megahertz) {
  DEVICE_CALL(device);
  return read_clock((unsigned[]){3105, 3120, 10501, 2415}, type, megahertz);
}

EXPORT nvmlDeviceGetTotalEccErrors(Device *device, unsigned type, unsigned counter, uint64_t *count) {
  DEVICE_CALL(device);
  if (type > 1 || counter > 1) return INVALID_ARGUMENT;
  take_millis(card, card->slowReadMillis / 2);
  *count = type == 0 ? card->eccCorrected : card->eccUncorrected;
  return SUCCESS;
}

static int read_codec(const Card *card, unsigned level, unsigned *percent, unsigned *period_micros) {
  if (card->migInstances) return NOT_SUPPORTED;
  *percent = level;
  *period_micros = card->utilizationPeriodMillis * 1000;
  return SUCCESS;
}

EXPORT nvmlDeviceGetEncoderUtilization(Device *device, unsigned *percent, unsigned *period_micros) {
  DEVICE_CALL(device);
  return read_codec(card, 2, percent, period_micros);
}

EXPORT nvmlDeviceGetDecoderUtilization(Device *device, unsigned *percent, unsigned *period_micros) {
  DEVICE_CALL(device);
  return read_codec(card, 3, percent, period_micros);
}

#ifndef OLD_DRIVER
GETTER(nvmlDeviceGetMemoryBusWidth, unsigned, 384)
GETTER(nvmlDeviceGetCurrentClocksEventReasons, uint64_t, card->throttleBits)

EXPORT nvmlDeviceGetMemoryInfo_v2(Device *device, MemoryV2 *memory) {
  DEVICE_CALL(device);
  if (memory->version != (2 << 24 | sizeof *memory)) return VERSION_MISMATCH;
  return read_memory(device, memory);
}

EXPORT nvmlDeviceGetTemperatureV(Device *device, Temperature *temperature) {
  DEVICE_CALL(device);
  if (temperature->version != (1 << 24 | sizeof *temperature)) return VERSION_MISMATCH;
  if (temperature->sensor != 0) return INVALID_ARGUMENT;
  temperature->celsius = card->celsius;
  return SUCCESS;
}
#endif
