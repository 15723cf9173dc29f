// The log of what really happened, as JSON lines. The job and the emulator both append to it.
#pragma once

#include "../../sim/common/process.h"

#include <concepts>
#include <cxxabi.h>
#include <fcntl.h>
#include <string_view>

inline int64_t boot_ns() { return clock_ns(CLOCK_BOOTTIME); }

inline std::string demangled(const std::string &symbol) {
  if (!symbol.starts_with("_Z"))
    return symbol;
  char *text = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
  std::string name = text ? text : symbol;
  free(text);
  return name;
}

class Record {
public:
  explicit Record(std::string_view type) { json_.append("{\"record\":\"").append(type) += '"'; }

  template <std::integral Number> Record &add(const char *key, Number value) {
    return add_json(key, std::to_string(value));
  }

  Record &add(const char *key, uint32_t x, uint32_t y, uint32_t z) {
    return add_json(key, "[" + std::to_string(x) + "," + std::to_string(y) + "," +
                             std::to_string(z) + "]");
  }

  // The text must need no escapes.
  Record &add(const char *key, std::string_view text) {
    return add_json(key, std::string(1, '"').append(text).append(1, '"'));
  }

  Record &flag(const char *key, bool value) { return add_json(key, value ? "true" : "false"); }

  Record &address(const char *key, const void *value) {
    return add(key, reinterpret_cast<uintptr_t>(value));
  }

  // A line is one unbuffered write, so a killed process leaves only whole lines.
  void log() {
    json_ += "}\n";
    if (wanted() && write(file(), json_.data(), json_.size()) != ssize_t(json_.size()))
      die("cannot write the truth log");
  }

  static bool wanted() { return file() >= 0; }

private:
  static int file() {
    static const int opened = [] {
      std::string path = text_setting("KFD_TRUTH");
      if (path.empty())
        return -1;
      int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
      if (fd < 0)
        die("cannot open " + path);
      return fd;
    }();
    return opened;
  }

  [[gnu::noinline]] Record &add_json(const char *key, const std::string &value) {
    json_.append(",\"").append(key).append("\":").append(value);
    return *this;
  }

  std::string json_;
};
