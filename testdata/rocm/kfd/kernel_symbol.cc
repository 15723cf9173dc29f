// Names come from the code as it lies in VRAM. Nothing is cached, since addresses are reused.
#include "kernel_symbol.h"

#include "memory.h"

#include <cstring>
#include <elf.h>
#include <span>

namespace {

template <class Type> const Type *at(const char *image, uint64_t offset) {
  return reinterpret_cast<const Type *>(image + offset);
}

uint64_t dynamic_value(const char *image, int64_t tag) {
  const auto *header = at<Elf64_Ehdr>(image, 0);
  for (const auto &segment : std::span(at<Elf64_Phdr>(image, header->e_phoff), header->e_phnum))
    if (segment.p_type == PT_DYNAMIC)
      for (auto *entry = at<Elf64_Dyn>(image, segment.p_vaddr); entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
          return entry->d_un.d_val;
  die("a code object lacks dynamic entry " + std::to_string(tag));
}

std::string descriptor_symbol(const char *image, uint64_t offset) {
  uint32_t count = at<uint32_t>(image, dynamic_value(image, DT_HASH))[1];
  const char *names = image + dynamic_value(image, DT_STRTAB);
  for (const auto &symbol : std::span(at<Elf64_Sym>(image, dynamic_value(image, DT_SYMTAB)), count))
    if (std::string_view name = names + symbol.st_name;
        symbol.st_value == offset && name.ends_with(".kd"))
      return std::string(name.substr(0, name.size() - strlen(".kd")));
  return "";
}

} // namespace

std::string kernel_symbol(uint64_t kernel_object) {
  constexpr int64_t page = 4096;
  auto buffer = find_buffer(kernel_object);
  if (!buffer || !buffer->is_vram())
    return "";
  // Several code objects may share a buffer. Each starts on a page with its ELF header.
  int64_t offset = kernel_object - buffer->address;
  for (int64_t start = offset / page * page; start >= 0; start -= page)
    if (memcmp(buffer->contents + start, ELFMAG, SELFMAG) == 0)
      return descriptor_symbol(buffer->contents + start, offset - start);
  return "";
}
