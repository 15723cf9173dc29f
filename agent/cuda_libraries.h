// The driver and CUPTI. The agent links against neither, so that it loads into any process.
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>
#include <stdbool.h>

// driver.c
bool driver_is_initialised(void);
int driver_major_version(void);
void driver_read_buses(void);
uint64_t driver_bus(uint32_t device);

#define CUPTI_FUNCTIONS(X)                                                                         \
  X(Subscribe)                                                                                     \
  X(Unsubscribe)                                                                                   \
  X(GetCallbackName)                                                                               \
  X(EnableCallback)                                                                                \
  X(ActivityRegisterTimestampCallback)                                                             \
  X(ActivityRegisterCallbacks)                                                                     \
  X(ActivityEnable)                                                                                \
  X(ActivityDisable)                                                                               \
  X(ActivityFlushAll)                                                                              \
  X(ActivityGetNextRecord)                                                                         \
  X(ActivityGetNumDroppedRecords)

// libcupti.c
extern struct cupti_functions {
#define DECLARE(name) __typeof__(cupti##name) *name;
  CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
} cupti;

// It returns GTRACE_CUPTI_ON once the functions can be called, or else why they cannot.
enum gtrace_cupti libcupti_load(uint32_t *version);

// activity.c
bool activity_knows_version(uint32_t version);
void activity_lend_buffer(uint8_t **records, size_t *size, size_t *max_records);
void activity_take_buffer(CUcontext context, uint32_t stream, uint8_t *records, size_t size,
                          size_t used);
void activity_count_dropped(CUcontext context, uint32_t stream);
