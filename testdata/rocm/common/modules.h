// The code objects built from modules/module.hip.
#pragma once

#include "../../sim/common/process.h"

inline std::string module_path(const std::string &name) {
  return text_setting(("JOB_MODULE_" + name).c_str());
}
