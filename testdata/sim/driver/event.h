#pragma once

#include "stream.h"

// Both take the event's state when they are submitted, as CUDA does.
Submission event_record(CUevent event);
Submission event_wait(CUevent event);
