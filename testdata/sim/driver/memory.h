#pragma once

#include <cuda.h>

bool is_device_memory(CUdeviceptr address);
