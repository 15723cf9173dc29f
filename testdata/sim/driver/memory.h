#pragma once

#include <cuda.h>

// The device whose memory this is, or Activity::host.
int device_holding(CUdeviceptr address);
