// Initialisation, handles, and the faults that any call can meet.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stand-in.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t references;

void sleep_millis(double millis) {
  if (millis > 0) usleep(millis * 1000);
}

// A real driver waits for the card's firmware on the CPU.
void take_millis(const Card *card, double millis) {
  if (millis <= 0) return;
  if (!card->spins) sleep_millis(millis);
  else for (double until = now() + millis; now() < until;) continue;
  refresh_load();
}

// Like a thread stuck in the kernel, it stays stuck when the fault is over.
static void hang(void) {
  pthread_mutex_unlock(&lock);
  for (;;) pause();
}

static void segfault(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  signal(SIGSEGV, SIG_DFL);
  raise(SIGSEGV);
}

// Standard streams and sockets only: the pipes and event descriptors that remain are the runtime's own.
static void write_garbage(void) {
  static const char garbage[] = "\xff\xfe\x00NVRM: {\"not a message\n\x7f\xff\xff\xff\n";
  for (int descriptor = 1; descriptor < 64; descriptor++) {
    struct stat about;
    if (fstat(descriptor, &about) || (descriptor > 2 && !S_ISSOCK(about.st_mode))) continue;
    if (write(descriptor, garbage, sizeof garbage - 1) < 0) continue;
  }
}

static int listed(const char *list, const char *function) {
  char word[80];
  snprintf(word, sizeof word, ",%s,", function);
  return strstr(list, word) != NULL;
}

static void begin(const char *function) {
  pthread_mutex_lock(&lock);
  ++*tally(function);
  refresh_scenario();
  refresh_load();
}

void leave(__attribute__((unused)) const int *status) { pthread_mutex_unlock(&lock); }

// A call that names no device meets only the faults that every card has.
static const Card *faults_for(const Device *device) {
  static Card common;
  if (device) return &cards[device->card];
  common = cards[0];
  for (int card = 1; card < cards[0].cardCount; card++) {
    if (!cards[card].hang) common.hang = 0;
    if (!cards[card].segfault) common.segfault = 0;
  }
  common.status = 0;
  return &common;
}

int enter(const char *function, const Device *device) {
  begin(function);
  if (!references) return UNINITIALIZED;
  const Card *card = faults_for(device);
  if (card->garbage) write_garbage();
  if (card->segfault) segfault();
  if (card->hang) hang();
  if (card->status) return card->status;
  return listed(card->unsupported, function) ? NOT_SUPPORTED : SUCCESS;
}

int copy_text(char *buffer, unsigned size, const char *text) {
  if (strlen(text) >= size) return INSUFFICIENT_SIZE;
  strcpy(buffer, text);
  return SUCCESS;
}

Device *handle_of(int card, int instance) {
  static Device devices[MAX_CARDS][MAX_INSTANCES + 1];
  devices[card][instance + 1] = (Device){card, instance};
  return &devices[card][instance + 1];
}

EXPORT nvmlInit_v2(void) {
  begin(__func__);
  if (cards[0].initHang) hang();
  sleep_millis(cards[0].initMillis);
  int status = cards[0].initStatus;
  if (status == SUCCESS) *tally("references") = ++references;
  leave(&status);
  return status;
}

EXPORT nvmlShutdown(void) {
  CALL(NULL);
  *tally("references") = --references;
  return SUCCESS;
}

EXPORT nvmlSystemGetDriverVersion(char *version, unsigned size) {
  CALL(NULL);
  return copy_text(version, size, cards[0].driverVersion);
}

EXPORT nvmlDeviceGetCount_v2(unsigned *count) {
  CALL(NULL);
  *count = cards[0].cardCount;
  return SUCCESS;
}

EXPORT nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
  if (index >= MAX_CARDS) return INVALID_ARGUMENT;
  CALL(handle_of(index, -1));
  if (index >= cards[0].cardCount) return INVALID_ARGUMENT;
  if (cards[index].denied) return NO_PERMISSION;
  *device = handle_of(index, -1);
  return SUCCESS;
}
