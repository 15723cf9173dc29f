#include "nvtx.h"

#include "call_log.h"

Range::Range(const char *name) {
  call(Api<int(const char *)>(Library::nvtx, "nvtxRangePushA"),
       kind("range_push").add("name", name), name);
}

Range::~Range() { call(Api<int()>(Library::nvtx, "nvtxRangePop"), kind("range_pop")); }

uint64_t start_range(const char *name) {
  return call(Api<uint64_t(const char *)>(Library::nvtx, "nvtxRangeStartA"),
              kind("range_start").add("name", name), name);
}

template <class Argument>
static void call_without_result(const char *name, const Fields &fields, Argument argument) {
  Api<void(Argument)> api(Library::nvtx, name);
  LoggedCall logged(api.name, fields);
  api.function(argument);
  logged.returned(Library::nvtx, 0, {});
}

void end_range(uint64_t id) { call_without_result("nvtxRangeEnd", kind("range_end"), id); }

void mark(const char *name) {
  call_without_result("nvtxMarkA", kind("mark").add("name", name), name);
}
