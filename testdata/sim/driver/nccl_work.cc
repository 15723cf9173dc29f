#include "nccl_work.h"

#include "../common/process.h"
#include "nccl_layout.h"

#include <bit>
#include <set>
#include <utility>

namespace {

std::vector<int> set_bits(uint64_t mask) {
  std::vector<int> bits;
  for (; mask; mask &= mask - 1)
    bits.push_back(std::countr_zero(mask));
  return bits;
}

void add_transfer(std::map<int, uint64_t> &bytes_by_peer, int peer, uint64_t bytes) {
  if (bytes)
    bytes_by_peer[peer] += bytes;
}

// Up to 2.21, each channel has a chain of ncclWork in a FIFO.

void decode_fifo_item(NcclWork &work, char *item) {
  uint64_t type = NCCL("ncclWork.header.type").number(item);
  if (type != NCCL("ncclWorkTypeP2p").enumerator()) {
    work.has_collectives |= type != NCCL("ncclWorkTypeUnused").enumerator();
    return;
  }
  char *element = NCCL("ncclWork.p2pElems").address(item);
  char *end = element + NCCL("ncclWork.p2pElems").size();
  for (; element < end; element += NCCL("ncclWorkElemP2p").size()) {
    uint64_t direction = NCCL("ncclWorkElemP2p.p2pType").number(element);
    if (direction == NCCL("ncclWorkP2pTypeUnused").enumerator())
      continue;
    bool sends = direction == NCCL("ncclWorkP2pTypeSend").enumerator();
    add_transfer(sends ? work.bytes_to_peer : work.bytes_from_peer,
                 NCCL("ncclWorkElemP2p.peer").integer(element),
                 NCCL("ncclWorkElemP2p.countHi32").number(element) << 32 |
                     NCCL("ncclWorkElemP2p.countLo32").number(element));
  }
}

NcclWork decode_fifo(char *device_comm, uint64_t channel_mask, char *head) {
  NcclWork work;
  char *channels = NCCL("ncclDevCommAndChannels.channels").address(device_comm);
  size_t item_size = NCCL("ncclWork").size();

  char *first = head;
  for (int channel : set_bits(channel_mask)) {
    char *item = first;
    first += item_size;
    decode_fifo_item(work, item);
    while (!NCCL("ncclWork.header.isLast").number(item)) {
      item = head + NCCL("ncclWork.header.workNext").integer(item) * ptrdiff_t(item_size);
      decode_fifo_item(work, item);
    }
    if (NCCL("ncclWork.header.inFifo").number(item))
      work.acknowledgements.push_back(
          {NCCL("ncclDevChannel.workFifoDone")
               .pointer<uint32_t>(channels + channel * NCCL("ncclDevChannel").size()),
           uint32_t(NCCL("ncclWork.header.doneAcks").number(item))});
  }
  return work;
}

// From 2.22, one block of arguments holds a chain of batches for each channel.

char *work_at(char *block, uint64_t offset) {
  if (NCCL("ncclDevKernelArgs.workStorageType").number(block) ==
      NCCL("ncclDevWorkStorageTypeArgs").enumerator())
    return block + offset;
  return NCCL("ncclDevKernelArgs.workBuf").pointer(block) +
         (offset & NCCL("ncclDevKernelArgs.workMask").number(block));
}

std::pair<Batch::Type, size_t> type_and_work_size(const char *header) {
  uint64_t type = NCCL("ncclDevWorkBatch.workType").number(header);
  if (type == NCCL("ncclDevWorkTypeP2p").enumerator())
    return {Batch::Type::transfers, NCCL("ncclDevWorkP2p").size()};
  if (type == NCCL("ncclDevWorkTypeColl").enumerator())
    return {Batch::Type::collectives, NCCL("ncclDevWorkColl").size()};
  if (type == NCCL("ncclDevWorkTypeCollReg").enumerator())
    return {Batch::Type::collectives, NCCL("ncclDevWorkCollReg").size()};
  return {Batch::Type::broadcasts, NCCL("ncclDevWorkBcast").size()};
}

std::vector<Batch> decode_chain(char *block, char *header) {
  std::vector<Batch> batches;
  bool extends = false;
  for (uint64_t jump = 1; jump; header += jump * NCCL("ncclDevWorkBatch").size()) {
    auto [type, work_size] = type_and_work_size(header);
    if (!extends)
      batches.push_back({type, {}});
    uint64_t base = NCCL("ncclDevWorkBatch.offsetBase").number(header);
    for (int index : set_bits(NCCL("ncclDevWorkBatch.offsetBitset").number(header)))
      batches.back().works.push_back(work_at(block, base + index * work_size));
    jump = NCCL("ncclDevWorkBatch.nextJump").number(header);
    extends = NCCL("ncclDevWorkBatch.nextExtends").number(header);
  }
  return batches;
}

NcclWork decode_batches(char *block) {
  NcclWork work;
  std::set<char *> transfers; // several channels share each one
  char *header = block + NCCL("ncclDevKernelArgs").size();
  for (int channel : set_bits(NCCL("ncclDevKernelArgs.channelMask").number(block))) {
    work.batches[channel] = decode_chain(block, header);
    header += NCCL("ncclDevWorkBatch").size();
    for (const Batch &batch : work.batches[channel])
      if (batch.type == Batch::Type::transfers)
        transfers.insert(batch.works.begin(), batch.works.end());
      else if (!std::exchange(work.has_collectives, true))
        work.first_collective = batch.works.front();
  }
  for (char *transfer : transfers) {
    add_transfer(work.bytes_to_peer, NCCL("ncclDevWorkP2p.sendRank").integer(transfer),
                 NCCL("ncclDevWorkP2p.sendBytes").number(transfer));
    add_transfer(work.bytes_from_peer, NCCL("ncclDevWorkP2p.recvRank").integer(transfer),
                 NCCL("ncclDevWorkP2p.recvBytes").number(transfer));
  }
  return work;
}

void *launch_option(void **extra, void *key) {
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
    if (extra[0] == key)
      return extra[1];
  die("an NCCL kernel was launched without its block of arguments");
}

} // namespace

NcclArguments::NcclArguments(const KernelLaunch &launch) {
  static const bool has_batches = Member::exists("ncclDevWorkBatch");
  if (has_batches) {
    original = static_cast<char *>(launch_option(launch.extra, CU_LAUNCH_PARAM_BUFFER_POINTER));
    size_t size = *static_cast<size_t *>(launch_option(launch.extra, CU_LAUNCH_PARAM_BUFFER_SIZE));
    block_.assign(original, original + size);
    device_comm = NCCL("ncclDevKernelArgs.comm").pointer(original);
  } else {
    device_comm = *static_cast<char **>(launch.parameters[0]);
    channel_mask_ = *static_cast<uint64_t *>(launch.parameters[1]);
    fifo_head_ = *static_cast<char **>(launch.parameters[2]);
  }
}

NcclWork NcclArguments::decode() {
  return original ? decode_batches(block_.data())
                  : decode_fifo(device_comm, channel_mask_, fifo_head_);
}
