// Every way to allocate, share and copy memory. No two copies of a step have the same size.
#include "system.h"

#include <cstring>
#include <sys/mman.h>

#pragma weak hsa_amd_memory_async_copy_on_engine // ROCr 5.2 lacks it

namespace {

constexpr size_t buffer_bytes = 1 << 20;

// Memory, and the agent that has it.
struct Place {
  char *address;
  hsa_agent_t agent;
};

Record &describe(Record &&record, const void *address) {
  return record.address("address", address).add("bytes", buffer_bytes);
}

Place allocate_from_pool(const Agent &owner, const char *memory) {
  void *address;
  Record record =
      CALL("alloc", hsa_amd_memory_pool_allocate, owner.pool, buffer_bytes, 0, &address);
  describe(std::move(record), address).add("memory", memory).log();
  hsa_agent_t gpus[] = {hsa_system().gpus[0].handle, hsa_system().gpus[1].handle};
  CALL("access", hsa_amd_agents_allow_access, 2, gpus, nullptr, address)
      .address("address", address)
      .log();
  return {static_cast<char *>(address), owner.handle};
}

Place allocate_from_region() {
  void *address;
  Record record = CALL("alloc", hsa_memory_allocate, hsa_system().region, buffer_bytes, &address);
  describe(std::move(record), address).add("memory", "host").log();
  record = CALL("access", hsa_memory_assign_agent, address, hsa_system().gpus[0].handle,
                HSA_ACCESS_PERMISSION_RW);
  record.address("address", address).log();
  return {static_cast<char *>(address), hsa_system().cpu.handle};
}

void log_copy(Record record, Place to, Place from, size_t bytes, const char *direction) {
  record.address("destination", to.address).address("source", from.address);
  record.add("bytes", bytes).add("direction", direction).log();
}

class Memory : public Workload {
public:
  Memory() { CHECK(hsa_amd_profiling_async_copy_enable, true); }

private:
  void step(bool) override {
    Place input = allocate_from_region(), output = allocate_from_pool(system_.cpu, "host");
    Place first = allocate_from_pool(system_.gpus[0], "device");
    Place second = allocate_from_pool(system_.gpus[1], "device");
    for (size_t i = 0; i < buffer_bytes; i++)
      input.address[i] = i % 251 + current_step;

    copy_async(first, input, buffer_bytes, "HtoD");
    copy_async(second, first, buffer_bytes / 2, "PtoP");
    copy_async(output, second, buffer_bytes / 4, "DtoH");
    expect_equal(output.address, input.address, buffer_bytes / 4);
    copy_blocking(second, input, 8192, "HtoD");
    copy_blocking(output, first, 4096, "DtoH");
    if (hsa_amd_memory_async_copy_on_engine)
      copy_on_engine(first, input, buffer_bytes / 8);
    copy_rectangle(output, first, input.address);
    copy_through_lock(first, input.address);

    CALL("free", hsa_memory_free, input.address).address("address", input.address).log();
    for (Place place : {output, first, second})
      CALL("free", hsa_amd_memory_pool_free, place.address).address("address", place.address).log();
  }

  void copy_blocking(Place to, Place from, size_t bytes, const char *direction) {
    log_copy(CALL("copy", hsa_memory_copy, to.address, from.address, bytes), to, from, bytes,
             direction);
  }

  void copy_async(Place to, Place from, size_t bytes, const char *direction) {
    Record record = CALL("copy", hsa_amd_memory_async_copy, to.address, to.agent, from.address,
                         from.agent, bytes, 0, nullptr, done_);
    finish(record, to, from, bytes, direction);
  }

  void copy_on_engine(Place to, Place from, size_t bytes) {
    Record record =
        CALL("copy", hsa_amd_memory_async_copy_on_engine, to.address, to.agent, from.address,
             from.agent, bytes, 0, nullptr, done_, HSA_AMD_SDMA_ENGINE_0, false);
    finish(record, to, from, bytes, "HtoD");
  }

  void copy_rectangle(Place to, Place from, const char *original) {
    constexpr size_t row = 1024, slice = 64 * row;
    hsa_pitched_ptr_t target{to.address, row, slice}, source{from.address, row, slice};
    hsa_dim3_t origin{0, 0, 0}, offset{16, 2, 1}, range{256, 10, 3};
    Record record = CALL("copy", hsa_amd_memory_async_copy_rect, &target, &origin, &source, &offset,
                         &range, from.agent, hsaDeviceToHost, 0, nullptr, done_);
    finish(record, to, from, range.x * range.y * range.z, "DtoH");
    expect_equal(to.address + 2 * slice + 9 * row, original + 3 * slice + 11 * row + 16, range.x);
  }

  void copy_through_lock(Place from, const char *original) {
    void *plain =
        mmap(nullptr, buffer_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *locked;
    describe(CALL("lock", hsa_amd_memory_lock, plain, buffer_bytes, &from.agent, 1, &locked), plain)
        .log();
    copy_async({static_cast<char *>(locked), system_.cpu.handle}, from, buffer_bytes / 16, "DtoH");
    expect_equal(plain, original, buffer_bytes / 16);
    CALL("unlock", hsa_amd_memory_unlock, plain).address("address", plain).log();
    munmap(plain, buffer_bytes);
  }

  // Waits for a copy, and arms the signal for the next.
  void finish(Record record, Place to, Place from, size_t bytes, const char *direction) {
    log_copy(record.add("signal", done_.handle), to, from, bytes, direction);
    wait_for_zero(done_);
    hsa_amd_profiling_async_copy_time_t time;
    record = CALL("times", hsa_amd_profiling_get_async_copy_time, done_, &time);
    record.add("signal", done_.handle).add("start_ns", time.start).add("end_ns", time.end).log();
    hsa_signal_store_relaxed(done_, 1);
  }

  static void expect_equal(const void *got, const void *wanted, size_t bytes) {
    if (memcmp(got, wanted, bytes) != 0)
      die("a copy delivered the wrong " + std::to_string(bytes) + " bytes");
  }

  const System &system_ = hsa_system();
  hsa_signal_t done_ = create_signal(1);
};

WORKLOAD("memory", Memory);

} // namespace
