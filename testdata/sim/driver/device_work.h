// Work that takes time on the device, and so appears in the truth log.
#pragma once

#include "../common/truth_log.h"
#include "stream.h"

void set_current_step(int step);

// `run` takes as long as the work does, and may add to what is logged about it.
Submission device_work(Fields description, std::function<void(Fields &)> run);
