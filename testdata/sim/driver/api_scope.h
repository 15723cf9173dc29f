// Shows a call to the attached tool, if there is one.
#pragma once

#include "../common/tool.h"

#include <atomic>

inline std::atomic<const Tool *> attached_tool;

class ApiScope {
public:
  ApiScope(uint32_t callback_id, const char *name) : call_{callback_id, name} {
    if (tool_)
      enter();
  }

  CUresult leave(CUresult result) {
    if (tool_)
      report(result);
    return result;
  }

  // Of the call that this thread is in, or 0 if no tool saw it begin.
  static uint32_t correlation();

private:
  void enter();
  void report(CUresult result);

  const Tool *const tool_ = attached_tool;
  ApiCall call_;
};
