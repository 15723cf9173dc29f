// A copy engine's queue. ROCr sends a transfer as: polls for its dependencies, a timestamp, copy
// commands, another timestamp, and a change to its signal. Timestamps come only under profiling.
#include "events.h"
#include "queue.h"

#include <algorithm>
#include <cstring>
#include <hsa/amd_hsa_signal.h>
#include <utility>

namespace {

enum class Operation {
  nop = 0,
  copy = 1,
  fence = 5,
  trap = 6,
  poll = 8,
  add = 10,
  fill = 11,
  timestamp = 13
};

struct Command {
  const uint32_t *words;

  uint32_t bits(int word, int first, int count) const {
    return words[word] >> first & ((1u << count) - 1);
  }

  uint64_t wide(int word) const { return words[word] | uint64_t(words[word + 1]) << 32; }
};

// One side of a rectangular copy: an address and three words of offsets and pitches.
struct Surface {
  uint64_t origin, row_pitch, slice_pitch;

  Surface(Command command, int word, uint64_t element)
      : row_pitch((command.bits(word + 3, 13, 19) + 1) * element),
        slice_pitch((command.bits(word + 4, 0, 28) + 1) * element) {
    origin = command.wide(word) + command.bits(word + 2, 0, 14) * element +
             command.bits(word + 2, 16, 14) * row_pitch +
             command.bits(word + 3, 0, 11) * slice_pitch;
  }

  char *row(uint64_t y, uint64_t z) const {
    return gpu_view(origin + y * row_pitch + z * slice_pitch);
  }
};

const char *direction_of(uint64_t source, uint64_t destination) {
  auto from = find_buffer(source), to = find_buffer(destination);
  bool from_device = from && from->is_vram(), to_device = to && to->is_vram();
  if (from_device && to_device)
    return from->gpu == to->gpu ? "DtoD" : "PtoP";
  return from_device ? "DtoH" : to_device ? "HtoD" : "HtoH";
}

class SdmaQueue : public Queue {
public:
  using Queue::Queue;

  void ring(uint64_t written_bytes) override { announced_ = written_bytes; }

  bool advance() override {
    if (offset_ >= announced_ || boot_ns() < busy_until_)
      return false;
    busy_until_ = 0;
    int words = execute({reinterpret_cast<uint32_t *>(ring_ + offset_ % ring_bytes_)});
    store_release(read_index_, offset_ += words * sizeof(uint32_t));
    return words > 0;
  }

  int64_t due() const override { return busy_until_ && offset_ < announced_ ? busy_until_ : never; }

private:
  struct Transfer {
    uint64_t source, destination, bytes;
    int64_t start, end;
    bool stamped;
  };

  // Returns the command's length in words, or 0 if it has to wait.
  int execute(Command command) {
    constexpr uint32_t rectangular = 4;
    switch (Operation(command.bits(0, 0, 8))) {
    case Operation::nop:
      return 1 + command.bits(0, 16, 14);
    case Operation::copy:
      return command.bits(0, 8, 8) == rectangular ? copy_rectangle(command) : copy_linear(command);
    case Operation::fence:
      end_transfer(command.wide(1));
      store_release(gpu_view<uint32_t>(command.wide(1)), command.words[3]);
      return 4;
    case Operation::trap:
      interrupt(command.bits(1, 0, 28));
      return 2;
    case Operation::poll:
      return poll_is_over(command) ? 6 : 0;
    case Operation::add:
      end_transfer(command.wide(1));
      __atomic_fetch_add(gpu_view<uint64_t>(command.wide(1)), command.wide(3), __ATOMIC_RELEASE);
      return 8;
    case Operation::fill:
      std::fill_n(gpu_view<uint32_t>(command.wide(1)), command.bits(4, 0, 22) / 4 + 1,
                  command.words[3]);
      return 5;
    case Operation::timestamp:
      *gpu_view<uint64_t>(command.wide(1)) = gpu.ticks(stamp());
      return 3;
    }
    die("SDMA command " + std::to_string(command.words[0]) + " is not emulated");
  }

  // A poll of a register flushes a cache.
  static bool poll_is_over(Command command) {
    bool of_memory = command.bits(0, 31, 1);
    return !of_memory || (load_acquire(gpu_view<uint32_t>(command.wide(1))) & command.words[4]) ==
                             command.words[3];
  }

  int copy_linear(Command command) {
    uint64_t bytes = command.bits(1, 0, 30) + 1, source = command.wide(3), to = command.wide(5);
    add_to_transfer(source, to, bytes);
    memmove(gpu_view(to), gpu_view(source), bytes);
    return 7;
  }

  int copy_rectangle(Command command) {
    uint64_t element = 1 << command.bits(0, 29, 3);
    Surface source(command, 1, element), destination(command, 6, element);
    uint64_t width = (command.bits(11, 0, 14) + 1) * element;
    uint64_t height = command.bits(11, 16, 14) + 1, depth = command.bits(12, 0, 11) + 1;
    add_to_transfer(source.origin, destination.origin, width * height * depth);
    for (uint64_t z = 0; z < depth; z++)
      for (uint64_t y = 0; y < height; y++)
        memmove(destination.row(y, z), source.row(y, z), width);
    return 13;
  }

  void add_to_transfer(uint64_t source, uint64_t destination, uint64_t bytes) {
    constexpr int64_t latency_ns = 10'000, bytes_per_ns = 25;
    int64_t now = boot_ns();
    if (transfer_.bytes == 0) {
      transfer_.source = source;
      transfer_.destination = destination;
      transfer_.start = transfer_.stamped ? transfer_.start : now;
    }
    transfer_.bytes += bytes;
    busy_until_ = now + latency_ns + bytes / bytes_per_ns;
  }

  int64_t stamp() {
    int64_t &time = transfer_.stamped ? transfer_.end : transfer_.start;
    transfer_.stamped = true;
    return time = boot_ns();
  }

  void end_transfer(uint64_t signal_value) {
    Transfer ended = std::exchange(transfer_, {});
    if (ended.bytes == 0)
      return;
    int64_t end = ended.stamped ? ended.end : boot_ns();
    Record record("copy");
    record.add("gpu", gpu.index).add("bytes", ended.bytes);
    record.add("source", ended.source).add("destination", ended.destination);
    record.add("direction", direction_of(ended.source, ended.destination));
    record.add("start_ns", ended.start).add("end_ns", end);
    record.add("start_ticks", gpu.ticks(ended.start)).add("end_ticks", gpu.ticks(end));
    record.add("signal", signal_value - offsetof(amd_signal_t, value));
    record.flag("stamped", ended.stamped).log();
  }

  uint64_t offset_ = 0, announced_ = 0;
  int64_t busy_until_ = 0;
  Transfer transfer_{};
};

} // namespace

Queue *new_sdma_queue(const Gpu &gpu, const kfd_ioctl_create_queue_args &request) {
  return new SdmaQueue(gpu, request);
}
