// Work that takes time on the device, and so appears in the truth log.
#pragma once

#include "../common/tool.h"
#include "../common/truth_log.h"
#include "stream.h"

void set_current_step(int step);

// Says which node of a graph this thread is about to submit, or 0 when the replay is over.
void set_graph_node(uint64_t id);

// `run` takes as long as the work does, and may add to what is logged about it.
Submission device_work(const Activity &activity, Fields description,
                       std::function<void(Fields &)> run);
