#include "work.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <string.h>

namespace {

struct Search {
  const char *descriptor;
  uint64_t address;
};

hsa_status_t check_symbol(hsa_executable_t, hsa_executable_symbol_t symbol, void *data) {
  auto *search = static_cast<Search *>(data);
  uint32_t length = 0;
  char name[256] = "";
  hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
  if (length < sizeof name)
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name);
  if (strcmp(name, search->descriptor) == 0)
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                   &search->address);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t check_executable(hsa_executable_t executable, void *search) {
  return hsa_executable_iterate_symbols(executable, check_symbol, search);
}

} // namespace

uint64_t entry_of(const char *descriptor) {
  hsa_ven_amd_loader_1_03_pfn_t loader;
  hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader);
  Search search = {descriptor, 0};
  loader.hsa_ven_amd_loader_iterate_executables(check_executable, &search);
  // A descriptor's third word is the distance to its code.
  return search.address + reinterpret_cast<const int64_t *>(search.address)[2];
}
