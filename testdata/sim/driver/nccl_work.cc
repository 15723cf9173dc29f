#include "nccl_work.h"

#include "../common/process.h"
#include "nccl_layout.h"

#include <bit>
#include <set>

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

NcclWork decode_fifo(void **parameters) {
  NcclWork work;
  work.device_comm = *static_cast<char **>(parameters[0]);
  uint64_t channel_mask = *static_cast<uint64_t *>(parameters[1]);
  char *head = *static_cast<char **>(parameters[2]);
  char *channels = NCCL("ncclDevCommAndChannels.channels").address(work.device_comm);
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

NcclWork decode_batches(char *block) {
  NcclWork work;
  work.argument_block = block;
  work.device_comm = NCCL("ncclDevKernelArgs.comm").pointer(block);
  size_t batch_size = NCCL("ncclDevWorkBatch").size();
  int channels = std::popcount(NCCL("ncclDevKernelArgs.channelMask").number(block));

  std::set<char *> transfers; // several channels share each one
  for (int channel = 0; channel < channels; channel++) {
    char *batch = block + NCCL("ncclDevKernelArgs").size() + channel * batch_size;
    for (uint64_t jump = 1; jump; batch += jump * batch_size) {
      jump = NCCL("ncclDevWorkBatch.nextJump").number(batch);
      uint64_t base = NCCL("ncclDevWorkBatch.offsetBase").number(batch);
      if (NCCL("ncclDevWorkBatch.workType").number(batch) !=
          NCCL("ncclDevWorkTypeP2p").enumerator()) {
        if (!work.has_collectives)
          work.first_collective = work_at(block, base);
        work.has_collectives = true;
        continue;
      }
      for (int index : set_bits(NCCL("ncclDevWorkBatch.offsetBitset").number(batch)))
        transfers.insert(work_at(block, base + index * NCCL("ncclDevWorkP2p").size()));
    }
  }
  for (char *transfer : transfers) {
    add_transfer(work.bytes_to_peer, NCCL("ncclDevWorkP2p.sendRank").integer(transfer),
                 NCCL("ncclDevWorkP2p.sendBytes").number(transfer));
    add_transfer(work.bytes_from_peer, NCCL("ncclDevWorkP2p.recvRank").integer(transfer),
                 NCCL("ncclDevWorkP2p.recvBytes").number(transfer));
  }
  return work;
}

char *argument_block(void **extra) {
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
      return static_cast<char *>(extra[1]);
  die("an NCCL kernel was launched without its block of arguments");
}

} // namespace

NcclWork decode_nccl_work(const KernelLaunch &launch) {
  static const bool has_batches = Member::exists("ncclDevWorkBatch");
  return has_batches ? decode_batches(argument_block(launch.extra))
                     : decode_fifo(launch.parameters);
}
