// What the agent asks of the job's CUDA driver, which it never loads or initialises.
#include <dlfcn.h>

#include "agent.h"

#include "cuda_libraries.h"

#define DRIVER(function) ((__typeof__(function) *)find(#function))

static _Atomic uint64_t buses[64];
static bool has_buses;

static void *find(const char *function) {
  static void *library;
  if (!library)
    library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library ? dlsym(library, function) : NULL;
}

static int count_devices(void) {
  __auto_type get_count = DRIVER(cuDeviceGetCount);
  int count;
  return get_count && get_count(&count) == CUDA_SUCCESS ? count : 0;
}

bool driver_is_initialised(void) { return count_devices() > 0; }

int driver_major_version(void) {
  __auto_type get_version = DRIVER(cuDriverGetVersion);
  int version;
  return get_version && get_version(&version) == CUDA_SUCCESS ? version / 1000 : 0;
}

static uint64_t read_bus(int ordinal) {
  __auto_type get_device = DRIVER(cuDeviceGet);
  __auto_type get = DRIVER(cuDeviceGetAttribute);
  CUdevice device;
  int domain, bus, slot;
  if (!get_device || !get || get_device(&device, ordinal) != CUDA_SUCCESS ||
      get(&domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, device) != CUDA_SUCCESS ||
      get(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device) != CUDA_SUCCESS ||
      get(&slot, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, device) != CUDA_SUCCESS)
    return 0;
  return (uint64_t)(uint32_t)domain << 20 | (uint64_t)bus << 12 | (uint64_t)slot << 4;
}

// The addresses are read ahead, since CUPTI's callbacks must not call the driver.
void driver_read_buses(void) {
  if (has_buses)
    return;
  int count = count_devices();
  for (int i = 0; i < count && i < (int)COUNT(buses); i++)
    buses[i] = read_bus(i);
  has_buses = count > 0;
}

uint64_t driver_bus(uint32_t device) { return device < COUNT(buses) ? buses[device] : 0; }
