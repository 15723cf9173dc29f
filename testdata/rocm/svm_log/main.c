// Keeps ROCr, and so its SVM profiler, alive until Job.Quit. It prints the handle of each GPU's
// agent.
#include "../common/gate.h"

#include <hsa/hsa.h>
#include <sys/resource.h>

static hsa_status_t print_gpu(hsa_agent_t agent, void *unused) {
  (void)unused;
  hsa_device_type_t type;
  hsa_status_t status = hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
  if (status == HSA_STATUS_SUCCESS && type == HSA_DEVICE_TYPE_GPU)
    printf("agent %lu\n", agent.handle);
  return status;
}

int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); // some lines crash the profiler
  if (hsa_init() != HSA_STATUS_SUCCESS || hsa_iterate_agents(print_gpu, NULL) != HSA_STATUS_SUCCESS)
    return 1;
  gate_done();
  return hsa_shut_down() != HSA_STATUS_SUCCESS;
}
