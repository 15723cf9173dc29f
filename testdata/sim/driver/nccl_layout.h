// Reads NCCL's structures through the layout that the test bed took from the library's DWARF, so
// that one simulator serves every version.
#pragma once

#include <cstdint>
#include <string>

class Member {
public:
  // The path is "struct.member.member", a struct's name, or an enumerator. It must exist.
  explicit Member(const std::string &path);
  static bool exists(const std::string &path);

  size_t size() const { return bits_ / 8; }

  uint64_t enumerator() const { return position_; }

  char *address(char *object) const { return object + position_ / 8; }

  char *owner(char *member) const { return member - position_ / 8; }

  uint64_t number(const char *object) const;

  int integer(const char *object) const { return static_cast<int>(number(object)); }

  template <class Target = char> Target *pointer(const char *object) const {
    return reinterpret_cast<Target *>(number(object));
  }

private:
  uint64_t position_; // in bits, or an enumerator's value
  uint64_t bits_;
};

// Looks the path up once, on first use.
#define NCCL(path)                                                                                 \
  ([]() -> const Member & {                                                                        \
    static const Member member(path);                                                              \
    return member;                                                                                 \
  }())
