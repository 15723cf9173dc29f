// The stand-in's link to the driver, its clock, and what it says about itself.
#include "library.h"

#include "../common/truth_log.h"

#include <atomic>
#include <cupti_version.h>
#include <dlfcn.h>

static std::atomic<CUpti_TimestampCallbackFunc> client_clock;

bool attach_to_driver() {
  static const bool attached = [] {
    static constexpr Tool tool{call_entered, call_leaving, work_submitted, work_finished};
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto get_table = reinterpret_cast<decltype(&cuGetExportTable)>(
        driver ? dlsym(driver, "cuGetExportTable") : nullptr);
    const void *table;
    if (!get_table || get_table(&table, &tool_table_id) != CUDA_SUCCESS)
      return false;
    static_cast<const ToolTable *>(table)->attach(&tool);
    return true;
  }();
  return attached;
}

CUptiResult logged(const char *api, CUptiResult result, uint64_t argument) {
  log_truth("cupti", Fields()
                         .add("api", api)
                         .add("argument", argument)
                         .add("result", int(result))
                         .add("time_ns", unix_ns()));
  return result;
}

uint64_t client_time() {
  auto clock = client_clock.load();
  return clock ? clock() : unix_ns();
}

CUPTI_ENTRY cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (!clock)
    return CUPTI_ERROR_INVALID_PARAMETER;
  client_clock = clock;
  return logged(__func__, CUPTI_SUCCESS);
}

CUPTI_ENTRY cuptiGetTimestamp(uint64_t *timestamp) {
  if (!timestamp)
    return CUPTI_ERROR_INVALID_PARAMETER;
  *timestamp = client_time();
  return CUPTI_SUCCESS;
}

// Only the number can be faked: the records stay those of the headers.
CUPTI_ENTRY cuptiGetVersion(uint32_t *version) {
  if (!version)
    return CUPTI_ERROR_INVALID_PARAMETER;
  *version = number_setting("SIM_CUPTI_VERSION", CUPTI_API_VERSION);
  return CUPTI_SUCCESS;
}

CUPTI_ENTRY cuptiGetResultString(CUptiResult result, const char **text) {
  if (!text)
    return CUPTI_ERROR_INVALID_PARAMETER;
#define NAME(result)                                                                               \
  case result:                                                                                     \
    *text = #result;                                                                               \
    return CUPTI_SUCCESS
  switch (result) {
    NAME(CUPTI_SUCCESS);
    NAME(CUPTI_ERROR_INVALID_PARAMETER);
    NAME(CUPTI_ERROR_INVALID_OPERATION);
    NAME(CUPTI_ERROR_INVALID_KIND);
    NAME(CUPTI_ERROR_MAX_LIMIT_REACHED);
    NAME(CUPTI_ERROR_NOT_COMPATIBLE);
    NAME(CUPTI_ERROR_NOT_INITIALIZED);
    NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  default:
    *text = "<unknown>";
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
#undef NAME
}
