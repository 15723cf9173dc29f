// The simulated machine: eight A100s. topology.xml describes the same one to NCCL.
#pragma once

#include <cstdio>

namespace machine {

constexpr int device_count = 8;
constexpr int compute_major = 8;
constexpr int compute_minor = 0;
constexpr int threads_per_multiprocessor = 2048;
constexpr size_t memory_bytes = size_t{80} << 30;
constexpr unsigned first_pci_bus = 0xa0;

inline void format_pci_address(char *text, int size, int device) {
  snprintf(text, size, "0000:%02x:00.0", first_pci_bus + device);
}

// Returns -1 if no GPU has that address.
inline int device_at(const char *pci_address) {
  unsigned bus = 0;
  if (sscanf(pci_address, "%*x:%x", &bus) != 1 || bus - first_pci_bus >= device_count)
    return -1;
  return bus - first_pci_bus;
}

} // namespace machine
