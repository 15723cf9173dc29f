// A rank's log of what really happened, as JSON lines. The job and the driver both append to it.
#pragma once

#include "process.h"

#include <concepts>
#include <fcntl.h>
#include <string_view>
#include <vector>
#include <vector_types.h>

class Fields {
public:
  template <std::integral Number> Fields &add(const char *key, Number value) {
    return add_json(key, std::to_string(value));
  }

  Fields &flag(const char *key, bool value) { return add_json(key, value ? "true" : "false"); }

  Fields &handle(const char *key, const void *value) {
    return add(key, reinterpret_cast<uintptr_t>(value));
  }

  Fields &add(const char *key, dim3 size) {
    return add_json(key, "[" + std::to_string(size.x) + "," + std::to_string(size.y) + "," +
                             std::to_string(size.z) + "]");
  }

  // Each byte becomes one code point, so that names which are not UTF-8 survive.
  Fields &add(const char *key, std::string_view text) {
    std::string quoted = "\"";
    for (unsigned char byte : text) {
      if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') {
        char escape[8];
        snprintf(escape, sizeof escape, "\\u%04x", byte);
        quoted += escape;
      } else {
        quoted += byte;
      }
    }
    return add_json(key, quoted + "\"");
  }

  Fields &add(const char *key, const std::vector<Fields> &objects) {
    std::string list;
    for (const Fields &object : objects)
      list += (list.empty() ? "{" : ",{") + object.json_.substr(1) + "}";
    return add_json(key, "[" + list + "]");
  }

  const std::string &json() const { return json_; }

private:
  [[gnu::noinline]] Fields &add_json(const char *key, const std::string &value) {
    json_.append(",\"").append(key).append("\":").append(value);
    return *this;
  }

  std::string json_;
};

inline bool keeps_truth() {
  static const bool keeps = !text_setting("SIM_TRUTH").empty();
  return keeps;
}

// A line is one unbuffered write, so a killed process leaves only whole lines.
inline void log_truth(const char *record, const Fields &fields) {
  static const int file = [] {
    std::string path = text_setting("SIM_TRUTH");
    if (path.empty())
      return -1;
    int opened = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (opened < 0)
      die("cannot open " + path);
    return opened;
  }();
  if (file < 0)
    return;
  std::string line = std::string("{\"record\":\"") + record + "\"" + fields.json() + "}\n";
  if (write(file, line.data(), line.size()) != static_cast<ssize_t>(line.size()))
    die("cannot write the truth log");
}
