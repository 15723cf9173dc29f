// The part of NCCL's profiler interface, versions 4 and 5, that this plugin uses.
#pragma once

#include <cstddef>
#include <cstdint>

enum EventType { collective_event = 1 << 1, transfer_event = 1 << 2, channel_event = 1 << 6 };

constexpr int channel_stopped = 22; // a state

// The versions differ in the width of the type, and in members that follow those given here.
template <class Type> struct Description {
  Type type;
  void *parent;
  int rank;

  union {
    struct {
      uint64_t sequence;
      const char *function;
      const void *send, *receive;
      size_t count;
      int root;
      const char *data_type;
      uint8_t channels;
    } collective;

    struct {
      const char *function;
      const void *buffer;
      const char *data_type;
      size_t count;
      int peer;
    } transfer;

    struct {
      uint8_t id;
      uint64_t timer;
    } channel;
  };
};

template <class Init, class Type> struct Profiler {
  const char *name;
  Init *init;
  int (*start_event)(void *context, void **handle, Description<Type> *);
  int (*stop_event)(void *handle);
  int (*record_state)(void *handle, int state, const uint64_t *timer);
  int (*finalize)(void *context);
};

using InitV4 = int(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks,
                   int rank, void *logger);
using InitV5 = int(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks,
                   int rank, void *logger);
