// Loads and unloads code objects on command, and prints what ROCr says of their kernels.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <stdlib.h>

#include "rocm/common/gate.h"

static hsa_agent_t gpu;
static hsa_executable_t executable;

enum { BUFFER_SIZE = 1 << 16 };

static void check(hsa_status_t status) {
  if (status != HSA_STATUS_SUCCESS) {
    printf("failed with %#x\n", status);
    exit(1);
  }
}

static hsa_status_t take_last(hsa_agent_t agent, void *unused) {
  (void)unused;
  gpu = agent;
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t print_kernel(hsa_executable_t owner, hsa_executable_symbol_t symbol,
                                 void *command) {
  (void)owner;
  hsa_symbol_kind_t kind;
  char name[64] = "";
  uint64_t object;
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
  check(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name));
  if (kind == HSA_SYMBOL_KIND_KERNEL) {
    check(
        hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
    printf("kernel %d %lu %s\n", *(int *)command, object, name);
  }
  return HSA_STATUS_SUCCESS;
}

// A buffer is wiped after the load, as a caller may do.
static void load(const char *path, bool from_buffer) {
  // Not in the program's own segments, which would give the object a file:// URI.
  static char *copy;
  hsa_code_object_reader_t reader;
  int file = open(path, O_RDONLY);
  if (from_buffer) {
    copy = copy ? copy : malloc(BUFFER_SIZE);
    check(hsa_code_object_reader_create_from_memory(copy, read(file, copy, BUFFER_SIZE), &reader));
  } else {
    check(hsa_code_object_reader_create_from_file(file, &reader));
  }
  check(hsa_executable_create_alt(HSA_PROFILE_FULL, 0, NULL, &executable));
  check(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  check(hsa_executable_freeze(executable, NULL));
  check(hsa_code_object_reader_destroy(reader));
  close(file);
  if (copy)
    memset(copy, 0, BUFFER_SIZE);
}

// The commands are "file N", "buffer N" and "unload", where N is the number of an argument, and
// "churn N", which loads arguments N and N+1 by turns until the next line comes.
int main(int argc, char **argv) {
  (void)argc;
  printf("r_debug %lu\n", (uint64_t)dlsym(RTLD_DEFAULT, "_amdgpu_r_debug"));
  check(hsa_init());
  check(hsa_iterate_agents(take_last, NULL));
  gate_say("ready");
  for (int command = 1;; command++) {
    char line[64], verb[64];
    int argument = 0;
    gate_read(line, sizeof line);
    sscanf(line, "%63s %d", verb, &argument);
    if (strcmp(verb, "unload") == 0) {
      check(hsa_executable_destroy(executable));
    } else if (strcmp(verb, "churn") == 0) {
      for (int turn = 0; !gate_stopped(); turn++) {
        check(hsa_executable_destroy(executable));
        load(argv[argument + turn % 2], true);
        usleep(turn % 7 * 50);
      }
    } else {
      load(argv[argument], strcmp(verb, "buffer") == 0);
      check(hsa_executable_iterate_symbols(executable, print_kernel, &command));
    }
    printf("finished %d\n", command);
    fflush(stdout);
  }
}
