// Makes a call and logs it: one line before, so that a call that never returns is there too, and
// one after.
#pragma once

#include "../../sim/common/truth_log.h"
#include "../common/libraries.h"

// Steps count from 0; set-up and tear-down are -1.
void set_step(int step);

// Marks the calls that this thread makes meanwhile as captured into a graph.
void set_capturing(bool capturing);
bool is_capturing();

// Every thread must call this before its first other call.
void use_own_device();

Fields kind(const char *name);

// A handle or an address that the call writes.
struct Output {
  const char *key = nullptr;
  const void *variable = nullptr;
};

class LoggedCall {
public:
  LoggedCall(const std::string &api, const Fields &fields);

  // Ends the job if the result is an error.
  void returned(Library library, int64_t result, Output output);

private:
  std::string api_;
  uint64_t id_;
};

// These are inlined so that the library sees the job's own function as its caller.

template <class Function, class... Arguments>
[[gnu::always_inline]] inline auto call_for(Output output, const Api<Function> &api,
                                            const Fields &fields, Arguments... arguments) {
  LoggedCall logged(api.name, fields);
  auto result = api.function(arguments...);
  logged.returned(api.library, result, output);
  return result;
}

template <class Function, class... Arguments>
[[gnu::always_inline]] inline auto call(const Api<Function> &api, const Fields &fields,
                                        Arguments... arguments) {
  return call_for({}, api, fields, arguments...);
}
