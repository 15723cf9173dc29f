// What the agent uses of NCCL's profiler interface. Versions 4 (NCCL 2.27) to 7 (2.31) lay these
// members out alike, and differ in what follows them and in the order of init's arguments.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NCCL_SUCCESS = 0 };

// These are the types of events, and the bits of the mask that asks for them.
enum {
  NCCL_GROUP = 1 << 0,
  NCCL_COLLECTIVE = 1 << 1,
  NCCL_TRANSFER = 1 << 2,
  NCCL_KERNEL_CHANNEL = 1 << 6,
  NCCL_GROUP_CALL = 1 << 8, // from version 5, where it comes with the other calls unasked
  NCCL_COLLECTIVE_CALL = 1 << 9,
  NCCL_TRANSFER_CALL = 1 << 10,
};

enum { NCCL_KERNEL_CHANNEL_STOP = 22, NCCL_NUMBERED_FUNCTIONS = 5 };

struct nccl_event {
  union {
    uint8_t type_v4; // the rest of the word is padding there
    uint64_t type;
  };

  void *parent;
  int rank;

  union {
    struct {
      uint64_t sequence;
      const char *function;
      const void *send, *receive;
      size_t count;
      int root;
      const char *type;
      uint8_t channels, warps;
      const char *algorithm, *protocol;
    } collective;

    struct {
      const char *function;
      const void *buffer;
      const char *type;
      size_t count;
      int peer;
      uint8_t channels;
    } transfer;

    struct {
      uint8_t id;
      uint64_t gpu_time;
    } channel;

    struct {
      const char *function;
      size_t count;
      const char *type;
      int root;
      void *stream;
      bool captured;
    } collective_call;

    struct {
      const char *function;
      size_t count;
      const char *type;
      void *stream;
      bool captured;
    } transfer_call;
  };
};

struct nccl_profiler {
  const char *name;

  union {
    int (*init_v4)(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks,
                   int rank, void *logger);
    int (*init)(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                int rank, void *logger);
  };

  int (*start_event)(void *context, void **handle, const struct nccl_event *event);
  int (*stop_event)(void *handle);
  int (*record_state)(void *handle, int state, const uint64_t *gpu_time);
  int (*finalize)(void *context);
};
