// Makes the calls about memory that the test bed's own job leaves out.
#include "rocm/common/call_log.h"
#include "rocm/common/gate.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/mman.h>
#include <vector>

// ROCr 5.2 lacks these.
#pragma weak hsa_amd_vmem_handle_create
#pragma weak hsa_amd_vmem_handle_release

constexpr size_t bytes = 2 << 20;

static hsa_status_t add_agent(hsa_agent_t agent, void *agents) {
  static_cast<std::vector<hsa_agent_t> *>(agents)->push_back(agent);
  return HSA_STATUS_SUCCESS;
}

static hsa_amd_memory_pool_t first_pool(hsa_agent_t agent) {
  hsa_amd_memory_pool_t first;
  auto take = [](hsa_amd_memory_pool_t pool, void *result) {
    *static_cast<hsa_amd_memory_pool_t *>(result) = pool;
    return HSA_STATUS_INFO_BREAK;
  };
  hsa_amd_agent_iterate_memory_pools(agent, take, &first);
  return first;
}

// ROCr 6.3 refuses this on the emulated driver, and the handle then stays 0.
static void use_virtual_memory(hsa_amd_memory_pool_t pool) {
  hsa_amd_vmem_alloc_handle_t memory{};
  auto create = [&] { hsa_amd_vmem_handle_create(pool, bytes, MEMORY_TYPE_NONE, 0, &memory); };
  Record record = timed_action("alloc", "hsa_amd_vmem_handle_create", create);
  record.add("address", memory.handle).add("bytes", bytes).log();
  if (memory.handle) {
    record = CALL("free", hsa_amd_vmem_handle_release, memory);
    record.add("address", memory.handle).add("bytes", bytes).log();
  }
}

int main() {
  std::vector<hsa_agent_t> agents;
  CHECK(hsa_init);
  CHECK(hsa_iterate_agents, add_agent, &agents);
  hsa_agent_t cpu = agents.front(), gpu = agents.back();
  current_gpu = agents.size() - 2;
  void *plain = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  gate_ready();

  void *locked;
  CALL("access", hsa_amd_memory_lock_to_pool, plain, bytes, &gpu, 1, first_pool(cpu), 0, &locked)
      .address("address", plain)
      .add("bytes", bytes)
      .log();
  CHECK(hsa_amd_memory_unlock, plain);
  CALL("access", hsa_amd_svm_prefetch_async, plain, bytes, gpu, 0, nullptr, hsa_signal_t{})
      .address("address", plain)
      .add("bytes", bytes)
      .log();
  if (hsa_amd_vmem_handle_create)
    use_virtual_memory(first_pool(gpu));
  auto too_much = [&] { hsa_amd_memory_pool_allocate(first_pool(gpu), 1ul << 50, 0, &locked); };
  timed_action("alloc", "hsa_amd_memory_pool_allocate", too_much).add("bytes", 1ul << 50).log();
  gate_done();
}
