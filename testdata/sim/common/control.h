// What a job tells the simulator. The driver hands this table out through cuGetExportTable, so that
// it exports nothing that the real driver does not.
#pragma once

#include <cuda.h>

struct SimulatorControl {
  // Work submitted from now on is logged with this step.
  void (*set_step)(int step);

  // Makes the kernels of an initialised ncclComm_t wait for the other ranks that use the same
  // label.
  void (*declare_communicator)(void *comm, const char *label);
};

constexpr CUuuid simulator_control_id{"gtrace-sim-ctrl"};
