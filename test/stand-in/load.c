// The true load: append-only lines of `TIME CARD WATTS UTILIZATION SOURCE`. A source keeps its level until its next
// line, and a card runs at the highest level among its sources, or idles. test/support/truth.ts is the same sum.
#include <math.h>
#include <stdlib.h>

#include "stand-in.h"

#define MAX_SOURCES 1024

typedef struct {
  double time, watts, utilization, millijoules, busy_millis;
} Step;

typedef struct {
  double id, watts, utilization;
} Source;

typedef struct {
  Step *steps;
  size_t count, capacity;
  Source sources[MAX_SOURCES];
  int source_count;
} History;

static History histories[MAX_CARDS];

static Step extend(Step step, double time) {
  step.millijoules += step.watts * (time - step.time);
  step.busy_millis += step.utilization * (time - step.time);
  step.time = time;
  return step;
}

static void push(History *history, Step step) {
  if (history->count == history->capacity) {
    history->capacity = history->capacity * 2 + 64;
    history->steps = realloc(history->steps, history->capacity * sizeof(Step));
  }
  history->steps[history->count++] = step;
}

static History *history_of(int card) {
  History *history = &histories[card];
  if (!history->count) push(history, (Step){.time = cards[card].epoch, .watts = cards[card].idleWatts});
  return history;
}

static void set_source(History *history, Source source) {
  int at = 0;
  while (at < history->source_count && history->sources[at].id != source.id) at++;
  if (at < history->source_count) history->sources[at] = history->sources[--history->source_count];
  if ((source.watts > 0 || source.utilization > 0) && history->source_count < MAX_SOURCES) {
    history->sources[history->source_count++] = source;
  }
}

static void apply(int card, double time, Source source) {
  History *history = history_of(card);
  set_source(history, source);
  Step last = history->steps[history->count - 1];
  // Lines from two processes can land out of order by a moment.
  Step step = extend(last, fmax(time, last.time));
  step.watts = cards[card].idleWatts;
  step.utilization = 0;
  for (int at = 0; at < history->source_count; at++) {
    step.watts = fmax(step.watts, history->sources[at].watts);
    step.utilization = fmax(step.utilization, history->sources[at].utilization);
  }
  if (step.watts != last.watts || step.utilization != last.utilization) push(history, step);
}

void refresh_load(void) {
  static FILE *file;
  if (!file) file = fopen(beside_scenario("load"), "re");
  char line[256];
  while (next_line(file, line, sizeof line)) {
    double time;
    int card;
    Source source;
    int fields = sscanf(line, "%lf %d %lf %lf %lf", &time, &card, &source.watts, &source.utilization, &source.id);
    if (fields == 5 && card >= 0 && card < MAX_CARDS) apply(card, time, source);
  }
}

static Step state_at(int card, double time) {
  const History *history = history_of(card);
  size_t low = 0, high = history->count;
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    if (history->steps[middle].time <= time) low = middle;
    else high = middle;
  }
  return extend(history->steps[low], time);
}

double true_millijoules(int card, double time) { return state_at(card, time).millijoules; }

double true_busy_millis(int card, double time) { return state_at(card, time).busy_millis; }
