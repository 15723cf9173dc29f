// The kernels have no names, so they are told apart by their arguments. A copy has pairs of source
// and destination, which mark its phases and then its end: five if it is aligned, and three if not.
// A fill has its start, its second phase, its end and its value.
#include "blit.h"

#include "memory.h"

#include <algorithm>
#include <cstring>

namespace {

bool is_copy(const uint64_t *arguments, int pairs) {
  for (int i = 2; i < 2 * pairs; i += 2)
    if (arguments[i] < arguments[i - 2] ||
        arguments[i] - arguments[0] != arguments[i + 1] - arguments[1])
      return false;
  return true;
}

} // namespace

void run_blit_kernel(const uint64_t *arguments) {
  for (int pairs : {5, 3})
    if (is_copy(arguments, pairs)) {
      memmove(gpu_view(arguments[1]), gpu_view(arguments[0]),
              arguments[2 * pairs - 2] - arguments[0]);
      return;
    }
  std::fill_n(gpu_view<uint32_t>(arguments[0]), (arguments[2] - arguments[0]) / sizeof(uint32_t),
              uint32_t(arguments[3]));
}
