// Prints each of ROCr's handles with the place that ROCr itself gives for it.
#define _GNU_SOURCE
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <link.h>
#include <stdlib.h>

#include "rocm/common/gate.h"

static void check(hsa_status_t status) {
  if (status != HSA_STATUS_SUCCESS) {
    printf("failed with %#x\n", status);
    exit(1);
  }
}

static int print_library_data(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)size, (void)unused;
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const Elf64_Phdr *segment = &library->dlpi_phdr[i];
    uint64_t start = library->dlpi_addr + segment->p_vaddr;
    if (strstr(library->dlpi_name, "libhsa-runtime64") && segment->p_type == PT_LOAD &&
        segment->p_flags & PF_W)
      printf("data %lu %lu\n", start, start + segment->p_memsz);
  }
  return 0;
}

static hsa_status_t print_pool(hsa_amd_memory_pool_t pool, void *place) {
  printf("pool %lu %s\n", pool.handle, (char *)place);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t print_agent(hsa_agent_t agent, void *unused) {
  (void)unused;
  char place[32] = "host";
  hsa_device_type_t type;
  check(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU) {
    uint32_t domain, bdf;
    check(hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_DOMAIN, &domain));
    check(hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_BDFID, &bdf));
    snprintf(place, sizeof place, "%04x:%02x:%02x.%x", domain, bdf >> 8, bdf >> 3 & 31, bdf & 7);
    for (int i = 0; i < 2; i++) {
      hsa_queue_t *queue;
      check(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
      printf("queue %lu %s\n", (uint64_t)queue, place);
    }
  }
  printf("agent %lu %s\n", agent.handle, place);
  return hsa_amd_agent_iterate_memory_pools(agent, print_pool, place);
}

int main(void) {
  dl_iterate_phdr(print_library_data, NULL);
  gate_ready();
  check(hsa_init());
  check(hsa_iterate_agents(print_agent, NULL));
  gate_done();
}
