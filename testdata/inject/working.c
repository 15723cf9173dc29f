// Threads that seldom wait.
#define _GNU_SOURCE
#include <cpuid.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job.h"

// With an old glibc the job may be linked without libdl.
#pragma weak dlopen
#pragma weak dlclose

// Loads the XSAVE area's components and other registers, spins, and saves the area again. Returns
// 0 if the other registers and the red zone have kept their values. In hold.S.
long hold(void *area, void *area_after, long components, long spins);

enum { AREA_SIZE = 12 << 10, SSE = 1, TILE_CONFIG = 17, TILE_DATA = 18 };

static void place_of(int component, unsigned *offset, unsigned *size) {
  unsigned ignored;
  *offset = 160, *size = 256;
  if (component != SSE)
    __cpuid_count(0xd, component, *size, *offset, ignored, ignored);
}

static long components_to_hold(void) {
  enum { VECTORS = 0xe6, REQUEST_PERMISSION = 0x1023 };

  unsigned enabled, ignored;
  __asm__("xgetbv" : "=a"(enabled), "=d"(ignored) : "c"(0));
  int has_tiles = syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
  return enabled & (VECTORS | (has_tiles ? 1 << TILE_CONFIG | 1 << TILE_DATA : 0));
}

static void keep_registers(void) {
  enum { MXCSR_AT = 24, IN_USE_AT = 512, ROUND_DOWN = 0x3f80 };

  static _Thread_local _Alignas(64) unsigned char area[AREA_SIZE], after[AREA_SIZE];
  static _Thread_local unsigned offsets[TILE_DATA + 1], sizes[TILE_DATA + 1];
  static _Thread_local long components;
  if (!components) {
    components = components_to_hold();
    memcpy(area + MXCSR_AT, &(int){ROUND_DOWN}, sizeof(int));
    memcpy(area + IN_USE_AT, &components, sizeof components);
    for (int c = 0; c <= TILE_DATA; c++) {
      if (!(components >> c & 1))
        continue;
      place_of(c, &offsets[c], &sizes[c]);
      if (c == TILE_CONFIG)
        area[offsets[c]] = 1; // the palette
      for (unsigned i = 0; c != TILE_CONFIG && i < sizes[c]; i++)
        area[offsets[c] + i] = (unsigned char)random();
    }
  }
  memset(after, 0, sizeof after);
  errno = EDOM;
  CHECK(hold(area, after, components, 2000000) == 0);
  CHECK(errno == EDOM);
  CHECK(memcmp(area + MXCSR_AT, after + MXCSR_AT, sizeof(int)) == 0);
  for (int c = 0; c <= TILE_DATA; c++)
    CHECK(memcmp(area + offsets[c], after + offsets[c], sizes[c]) == 0);
}

static void allocate(void) {
  enum { BLOCKS = 64 };

  unsigned char *blocks[BLOCKS];
  size_t sizes[BLOCKS];
  for (int i = 0; i < BLOCKS; i++) {
    sizes[i] = 1 + random() % (i ? 4000 : 400000);
    blocks[i] = memset(malloc(sizes[i]), i, sizes[i]);
  }
  for (int i = 0; i < BLOCKS; i++) {
    for (size_t at = 0; at < sizes[i]; at += 7)
      CHECK(blocks[i][at] == i);
    free(blocks[i]);
  }
}

static void allocate_at_times(void) {
  allocate();
  nap(500);
}

static void load_library(void) {
  void *library = dlopen("libm.so.6", RTLD_NOW);
  CHECK(library && dlclose(library) == 0);
  nap(2000);
}

static void fork_child(void) {
  int status;
  pid_t child = fork();
  if (child == 0)
    _exit(malloc(5000) ? 7 : 1);
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
  nap(10000);
}

// glibc signals every thread for this, and waits for them with a lock that pthread_create takes.
static void set_group(void) {
  CHECK(setgid(getgid()) == 0);
  nap(200);
}

const struct kind working_kinds[] = {
    {"registers", keep_registers, 1},
    {"allocate-always", allocate, 1},
    {"allocate", allocate_at_times, 1},
    {"dlopen", load_library, 0},
    {"fork", fork_child, 0},
    {"setgid", set_group, 0},
    {"signal", send_signals, 0},
    {0},
};
