// What a job tells the simulator. The driver hands this table out through cuGetExportTable, so that
// it exports nothing that the real driver does not.
#pragma once

#include <cstdint>
#include <cuda.h>

struct SimulatorControl {
  // Work submitted from now on is logged with this step.
  void (*set_step)(int step);

  // Makes the kernels of an initialised ncclComm_t wait for the other ranks that use the same
  // label.
  void (*declare_communicator)(void *comm, const char *label);

  // Replaces SIM_COLLECTIVE_US for the kernels that a declared communicator launches from now on.
  void (*set_collective_time)(void *comm, int64_t microseconds);

  // This thread's next kernel, other than NCCL's, also lasts for as long as `stall` runs.
  void (*stall_next_kernel)(void (*stall)());
};

constexpr CUuuid simulator_control_id{"gtrace-sim-ctrl"};
