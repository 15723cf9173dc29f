#include "communicator.h"

#include "../../sim/common/shared_file.h"

#include <set>

namespace {

struct DataType {
  const char *name;
  size_t bytes;
};

constexpr DataType data_types[] = {{"int8", 1},    {"uint8", 1},   {"int32", 4},   {"uint32", 4},
                                   {"int64", 8},   {"uint64", 8},  {"float16", 2}, {"float32", 4},
                                   {"float64", 8}, {"bfloat16", 2}};

// Kernels move no data, so all operations can share one pair of buffers.
constexpr size_t buffer_bytes = 64 << 20;

void *input() {
  static void *const buffer = allocate_device(buffer_bytes);
  return buffer;
}

void *output() {
  static void *const buffer = allocate_device(buffer_bytes);
  return buffer;
}

ncclUniqueId share_unique_id(const std::string &label, int rank) {
  struct Mailbox {
    Bell changed;
    std::atomic<bool> filled;
    ncclUniqueId id;
  };

  auto &mailbox = map_shared<Mailbox>(text_setting("SIM_DIR") + "/id-" + label);
  if (rank == 0) {
    call(NCCL(ncclGetUniqueId), kind("other"), &mailbox.id);
    mailbox.filled = true;
    mailbox.changed.ring();
  }
  mailbox.changed.wait_until([&] { return mailbox.filled.load(); });
  return mailbox.id;
}

ncclConfig_t configuration(const char *name) {
  ncclConfig_t config;
  config.blocking = !number_setting("JOB_NONBLOCKING");
  config.commName = name;
  return config;
}

// NCCL turns the other operations into sends and receives, which it does not number.
bool has_sequence(const std::string &operation) {
  static const std::set<std::string> numbered{"AllReduce", "AllGather", "ReduceScatter",
                                              "Broadcast", "Reduce"};
  return numbered.contains(operation);
}

} // namespace

Communicator::Communicator(std::string label, int rank, int size)
    : label_(label + text_setting("JOB_LABEL_SUFFIX")), rank_(rank), size_(size) {
  input();
  output();
}

Communicator::Communicator(const std::string &label, const char *name)
    : Communicator(label, name, number_setting("JOB_COMM_RANK"), number_setting("JOB_COMM_SIZE")) {}

Communicator::Communicator(const std::string &label, const char *name, int rank, int size)
    : Communicator(label, rank, size) {
  ncclUniqueId id = share_unique_id(label_, rank_);
  ncclConfig_t config = configuration(name);
  Output handle{"comm_handle", &handle_};
  Fields fields = describe("comm_init").add("name", name ? name : "");
  if (name || !config.blocking)
    settle(call_for(handle, NCCL(ncclCommInitRankConfig), fields, &handle_, size_, id, rank_,
                    &config));
  else
    call_for(handle, NCCL(ncclCommInitRank), fields, &handle_, size_, id, rank_);
  declare();
}

Communicator::~Communicator() { call(NCCL(ncclCommDestroy), describe("comm_destroy"), handle_); }

std::unique_ptr<Communicator> Communicator::split(const std::string &label) {
  int color = rank_ % 2, size = (size_ + 1 - color) / 2;
  std::unique_ptr<Communicator> child(
      new Communicator(label + std::to_string(color), size - 1 - rank_ / 2, size));
  ncclConfig_t config = configuration(nullptr);
  call_for({"comm_handle", &child->handle_}, NCCL(ncclCommSplit),
           child->describe("comm_split").add("parent", label_), handle_, color, -rank_,
           &child->handle_, &config);
  if (!config.blocking) {
    settle(ncclInProgress); // some versions return success while the parent is still busy
    while (!std::atomic_ref(child->handle_).load()) // NCCL's own thread writes it
      sleep_us(100);
    child->settle(ncclInProgress);
  }
  child->declare();
  return child;
}

void Communicator::all_reduce(Payload p, const Api<NcclReduction> &api) {
  settle(call(api, operation("AllReduce", p), input(), output(), p.count, p.type, ncclSum, handle_,
              p.stream));
}

void Communicator::all_reduce_with_config(Payload p) {
  settle(call(NCCL(ncclAllReduceConfig), operation("AllReduce", p), input(), output(), p.count,
              p.type, ncclSum, handle_, p.stream, nullptr));
}

void Communicator::reduce_scatter(Payload p) {
  settle(call(NCCL(ncclReduceScatter), operation("ReduceScatter", p), input(), output(), p.count,
              p.type, ncclSum, handle_, p.stream));
}

void Communicator::reduce(Payload p, int root) {
  settle(call(NCCL(ncclReduce), operation("Reduce", p).add("root", root), input(), output(),
              p.count, p.type, ncclMax, root, handle_, p.stream));
}

void Communicator::exchange(const Api<NcclExchange> &api, const char *name, Payload p) {
  settle(call(api, operation(name, p), input(), output(), p.count, p.type, handle_, p.stream));
}

void Communicator::rooted(const Api<NcclRooted> &api, const char *name, Payload p, int root) {
  settle(call(api, operation(name, p).add("root", root), input(), output(), p.count, p.type, root,
              handle_, p.stream));
}

void Communicator::broadcast_in_place(Payload p, int root) {
  settle(call(NCCL(ncclBcast), operation("Broadcast", p).add("root", root), output(), p.count,
              p.type, root, handle_, p.stream));
}

void Communicator::send(Payload p, int peer) {
  settle(call(NCCL(ncclSend), operation("Send", p).add("peer", peer), input(), p.count, p.type,
              peer, handle_, p.stream));
}

void Communicator::receive(Payload p, int peer) {
  settle(call(NCCL(ncclRecv), operation("Recv", p).add("peer", peer), output(), p.count, p.type,
              peer, handle_, p.stream));
}

void Communicator::group(const std::function<void()> &calls) {
  static std::atomic<int> last_group_id;
  if (group_depth_++ == 0)
    group_id_ = ++last_group_id;
  call(NCCL(ncclGroupStart), kind("group_start").add("group", group_id_));
  calls();
  settle(call(NCCL(ncclGroupEnd), kind("group_end").add("group", group_id_)));
  if (--group_depth_ == 0)
    group_id_ = 0;
}

void Communicator::set_kernel_time(int64_t microseconds) {
  simulator().set_collective_time(handle_, microseconds);
}

Fields Communicator::describe(const char *kind_name) const {
  return kind(kind_name)
      .add("comm", label_)
      .handle("comm_handle", handle_)
      .add("rank", rank_)
      .add("nranks", size_);
}

Fields Communicator::operation(const std::string &name, Payload payload) {
  Fields fields = describe("collective");
  fields.add("name", name)
      .add("count", payload.count)
      .add("dtype", data_types[payload.type].name)
      .add("bytes", payload.count * data_types[payload.type].bytes)
      .handle("stream", payload.stream)
      .add("group", group_id_);
  // NCCL numbers only what it plans a kernel for, and leaves out what is captured.
  if (has_sequence(name) && payload.count > 0 && size_ > 1 && !is_capturing())
    fields.add("seq", eager_collectives_[name]++ + payload.places_later);
  return fields;
}

// Waits for a non-blocking communicator to finish its last call. The polls are not logged.
void Communicator::settle(ncclResult_t result) {
  if (result != ncclInProgress)
    return;
  auto poll = NCCL(ncclCommGetAsyncError).function;
  while (poll(handle_, &result) == ncclSuccess && result == ncclInProgress)
    sleep_us(100);
  if (result != ncclSuccess)
    die("communicator " + label_ + " failed with " + std::to_string(result));
}

void Communicator::declare() { simulator().declare_communicator(handle_, label_.c_str()); }
