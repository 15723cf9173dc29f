#pragma once

#include <cuda.h>

// The calling thread's, or null.
CUcontext current_context();

// The device of the calling thread's context, or 0 if it has none.
int current_device();
