// The driver's stream of system-management events.
#pragma once

#include "gpus.h"

#include <linux/kfd_ioctl.h>

// Sends a line about this process to the rocm.Machine, if there is one. The detail is printf's.
[[gnu::format(printf, 4, 5)]] void report_smi(const Gpu &, kfd_smi_event, int64_t time,
                                              const char *detail, ...);

// Gives ROCr a stream of its own, on which the first GPU replays the file KFD_SMI_REPLAY.
int open_smi(kfd_ioctl_smi_events_args &);
