// The job's side of rocm.Job, for C and C++: lines on standard input and output.
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static inline void gate_say(const char *line) {
  puts(line);
  fflush(stdout);
}

// Reads without a buffer, so that gate_stopped sees what is left. The end of input ends the job.
static inline void gate_read(char *line, size_t size) {
  for (size_t length = 0; length < size; length++) {
    if (read(STDIN_FILENO, &line[length], 1) != 1)
      _exit(1);
    if (line[length] == '\n' || length == size - 1) {
      line[length] = '\0';
      return;
    }
  }
}

static inline void gate_await(const char *word) {
  char line[64];
  do
    gate_read(line, sizeof line);
  while (strcmp(line, word) != 0);
}

// Says that the warm-up is over, and waits for Job.Go.
static inline void gate_ready(void) {
  gate_say("ready");
  gate_await("go");
}

// Reports whether Job.Stop has been called.
static inline bool gate_stopped(void) {
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0;
}

// Says that the work is over, and waits for Job.Quit.
static inline void gate_done(void) {
  gate_say("done");
  gate_await("quit");
}
