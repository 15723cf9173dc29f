#pragma once

#include <cstdint>

// Does the work of one of ROCr's own three kernels, by which code objects reach VRAM.
void run_blit_kernel(const uint64_t *arguments);
