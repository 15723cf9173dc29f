// libnvidia-ml.so.1: as much as NCCL asks. NVLinks come from the topology file instead.
#include "../common/machine.h"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

struct nvmlDevice_st {
  char unused;
};

static nvmlDevice_st devices[machine::device_count];

extern "C" {

nvmlReturn_t nvmlInit() { return NVML_SUCCESS; }

nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }

nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }

const char *nvmlErrorString(nvmlReturn_t) { return "error in the simulated NVML"; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  *count = machine::device_count;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
  if (index >= machine::device_count)
    return NVML_ERROR_NOT_FOUND;
  *device = &devices[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *address, nvmlDevice_t *device) {
  return nvmlDeviceGetHandleByIndex(machine::device_at(address), device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
  *index = device - devices;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t, int *major, int *minor) {
  *major = machine::compute_major;
  *minor = machine::compute_minor;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t, nvmlDevice_t, nvmlGpuP2PCapsIndex_t,
                                    nvmlGpuP2PStatus_t *status) {
  *status = NVML_P2P_STATUS_OK;
  return NVML_SUCCESS;
}

#define UNSUPPORTED(name, ...)                                                                     \
  nvmlReturn_t name(__VA_ARGS__) { return NVML_ERROR_NOT_SUPPORTED; }

UNSUPPORTED(nvmlDeviceGetNvLinkState, nvmlDevice_t, unsigned, nvmlEnableState_t *)
UNSUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo, nvmlDevice_t, unsigned, nvmlPciInfo_t *)
UNSUPPORTED(nvmlDeviceGetNvLinkCapability, nvmlDevice_t, unsigned, nvmlNvLinkCapability_t,
            unsigned *)
UNSUPPORTED(nvmlDeviceGetFieldValues, nvmlDevice_t, int, nvmlFieldValue_t *)
UNSUPPORTED(nvmlDeviceGetGpuFabricInfoV, nvmlDevice_t, nvmlGpuFabricInfoV_t *)
UNSUPPORTED(nvmlDeviceGetPlatformInfo, nvmlDevice_t, nvmlPlatformInfo_t *)
UNSUPPORTED(nvmlSystemGetConfComputeState, nvmlConfComputeSystemState_t *)
UNSUPPORTED(nvmlSystemGetConfComputeSettings, nvmlSystemConfComputeSettings_t *)
}
