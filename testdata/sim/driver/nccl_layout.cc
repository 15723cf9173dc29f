#include "nccl_layout.h"

#include "../common/process.h"

#include <cstring>
#include <fstream>
#include <map>

namespace {

using Layout = std::map<std::string, std::pair<uint64_t, uint64_t>>;

const Layout &nccl_layout() {
  static const Layout *const layout = [] {
    auto *members = new Layout;
    std::ifstream file(text_setting("SIM_NCCL_LAYOUT"));
    std::string path;
    for (uint64_t position, bits; file >> path >> position >> bits;)
      (*members)[path] = {position, bits};
    return members;
  }();
  return *layout;
}

} // namespace

Member::Member(const std::string &path) {
  if (!exists(path))
    die("the layout in SIM_NCCL_LAYOUT lacks " + path);
  std::tie(position_, bits_) = nccl_layout().at(path);
}

bool Member::exists(const std::string &path) { return nccl_layout().contains(path); }

uint64_t Member::number(const char *object) const {
  unsigned shift = position_ % 8;
  if (shift + bits_ > 64)
    die("a member of NCCL's is too wide to be a number");
  uint64_t value = 0;
  memcpy(&value, object + position_ / 8, (shift + bits_ + 7) / 8);
  return value >> shift & (~uint64_t{0} >> (64 - bits_));
}
