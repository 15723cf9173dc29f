// From 2.22 on, libnccl holds its own copy of NVIDIA's runtime, which talks to the driver through
// private tables. This sends that copy's public functions, in memory only, to a copy of the
// simulated runtime that exports none of their names.
#include "../common/process.h"
#include "functions.h"

#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <link.h>
#include <sys/mman.h>

namespace {

struct [[gnu::packed]] Branch {
  uint8_t load_rax[2] = {0x48, 0xb8};
  void *target;
  uint8_t branch_to_rax[2];
};

auto &redirected = *new std::map<char *, std::string>;

// Reached by a call, so the return address tells which function was wanted.
[[gnu::force_align_arg_pointer]] void report_missing_function() {
  char *function = static_cast<char *>(__builtin_return_address(0)) - sizeof(Branch);
  die("the simulated runtime lacks " + redirected[function]);
}

// Some names have another signature in another major version of CUDA.
std::string entry_name(const std::string &name, int cuda_major) {
  if (cuda_major == 11 && name == "cudaGetDriverEntryPoint")
    return "get_driver_entry_point_11";
  if (cuda_major == 13 && name == "cudaStreamGetCaptureInfo")
    return name + "_v3";
  if (cuda_major == 13 && name == "cudaStreamUpdateCaptureDependencies")
    return name + "_v2";
  return name;
}

// The pages stay writable. The kernel puts no uprobe on such a page, so a tracer that attaches now
// cannot race with the patch.
void make_writable(char *first, char *end) {
  first -= reinterpret_cast<uintptr_t>(first) % getpagesize();
  if (mprotect(first, end - first, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
    die("cannot make libnccl's runtime writable");
}

void patch(char *function, const std::string &name) {
  auto entry = runtime_entries().find(name);
  Branch jump{.target = nullptr, .branch_to_rax = {0xff, 0xe0}};
  Branch call{.target = reinterpret_cast<void *>(report_missing_function),
              .branch_to_rax = {0xff, 0xd0}};
  if (entry != runtime_entries().end())
    jump.target = entry->second;
  memcpy(function, jump.target ? &jump : &call, sizeof(Branch));
}

} // namespace

// Takes libnccl's handle from dlopen, before any call into it.
extern "C" void redirect_static_runtime(void *library) {
  link_map *loaded;
  std::ifstream symbols(text_setting("SIM_NCCL_SYMBOLS"));
  if (!symbols || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
    die("cannot read SIM_NCCL_SYMBOLS for the loaded libnccl");
  std::string kind, name;
  for (uintptr_t offset; symbols >> kind >> name >> offset;) {
    char *address = reinterpret_cast<char *>(loaded->l_addr + offset);
    if (kind == "kernel")
      register_stub(address, name);
    else
      redirected[address] = entry_name(name, number_setting("SIM_NCCL_CUDA_MAJOR"));
  }
  if (redirected.empty()) // this libnccl uses the shared runtime
    return;
  make_writable(redirected.begin()->first, redirected.rbegin()->first + sizeof(Branch));
  for (const auto &[function, entry] : redirected)
    patch(function, entry);
}
