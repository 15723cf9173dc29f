// What the parts of the CUPTI stand-in share.
#pragma once

#include "../common/tool.h"

#include <cupti_activity.h>

#define CUPTI_ENTRY extern "C" CUptiResult

// Makes the driver report to this library from now on. Returns false if there is no driver.
bool attach_to_driver();

// Puts a call that changes CUPTI's state in the truth log, and returns its result.
CUptiResult logged(const char *api, CUptiResult result, uint64_t argument = 0);

// The clock of the records.
uint64_t client_time();

inline uint32_t context_id(int device) { return device + 1; }

void call_entered(ApiCall &call);
void call_leaving(ApiCall &call);
void *work_submitted(const Activity &activity, const Placement &place);
void work_finished(void *ticket, int64_t start_ns, int64_t end_ns);
