// Logged calls into NCCL.
#pragma once

#include "../common/nccl_abi.h"
#include "runtime_calls.h"

#include <map>
#include <memory>

// The arguments that every operation has.
struct Payload {
  size_t count;
  ncclDataType_t type;
  cudaStream_t stream;
  int places_later = 0; // how far NCCL moves it among the calls of its type in a group
};

class Communicator {
public:
  // Joins all ranks that loaded the same version of NCCL. The label names it in the truth log, and
  // `name`, if any, in NCCL.
  explicit Communicator(const std::string &label, const char *name = nullptr);
  // Joins the ranks that give the same label.
  Communicator(const std::string &label, const char *name, int rank, int size);
  Communicator(const Communicator &) = delete;
  ~Communicator();

  // Puts the even ranks in one communicator and the odd ones in another, in reverse order.
  std::unique_ptr<Communicator> split(const std::string &label);

  void all_reduce(Payload payload, const Api<NcclReduction> &api = NCCL(ncclAllReduce));
  void all_reduce_with_config(Payload payload);
  void reduce_scatter(Payload payload);
  void reduce(Payload payload, int root);
  void exchange(const Api<NcclExchange> &api, const char *operation, Payload payload);
  void rooted(const Api<NcclRooted> &api, const char *operation, Payload payload, int root);
  void broadcast_in_place(Payload payload, int root);
  void send(Payload payload, int peer);
  void receive(Payload payload, int peer);

  // Groups nest, and hold calls on this communicator only.
  void group(const std::function<void()> &calls);

  // How long the kernels of later calls run once all ranks have arrived.
  void set_kernel_time(int64_t microseconds);

  int rank() const { return rank_; }

  int size() const { return size_; }

private:
  Communicator(std::string label, int rank, int size);
  Fields describe(const char *kind_name) const;
  Fields operation(const std::string &name, Payload payload);
  void settle(ncclResult_t result);
  void declare();

  std::string label_;
  int rank_, size_;
  ncclComm_t handle_ = nullptr;
  std::map<std::string, uint64_t> eager_collectives_;
  int group_depth_ = 0, group_id_ = 0;
};
