// The agent as CUPTI's client: when it subscribes, what it asks for, and how it leaves.
#include <dlfcn.h>
#include <string.h>

#include "agent.h"

#include "cuda_libraries.h"

// CUPTI 13.2 has fewer than half as many callbacks for the driver.
enum { MAX_CALLBACKS = 2048 };

// Unlike KERNEL, CONCURRENT_KERNEL does not make the job's kernels run one at a time.
static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
};

static CUpti_SubscriberHandle subscriber;
static bool subscribed;
static size_t enabled_kinds;
static bool is_memset[MAX_CALLBACKS];
static bool failed_inside_cuinit;
static bool has_exit_handler;

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data) {
  const CUpti_CallbackData *call = data;
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= MAX_CALLBACKS ||
      call->callbackSite != CUPTI_API_ENTER)
    return;
  if (is_memset[id])
    gtrace_memset_call(call->correlationId);
  else
    gtrace_call(call->correlationId);
}

static bool makes_work(const char *function) {
  return (starts_with(function, "cuLaunch") && !starts_with(function, "cuLaunchHostFunc")) ||
         starts_with(function, "cuGraphLaunch") || starts_with(function, "cuMemcpy") ||
         starts_with(function, "cuMemset");
}

// Going by name takes in the variants that each release adds. It is enough that some can be
// enabled, since CUPTI also has names for functions that the driver has dropped.
static CUptiResult enable_callbacks(void) {
  CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
  for (CUpti_CallbackId id = 1; id < MAX_CALLBACKS; id++) {
    const char *name = NULL;
    if (cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS || !name ||
        !makes_work(name))
      continue;
    is_memset[id] = starts_with(name, "cuMemset");
    CUptiResult enabled = cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    if (result != CUPTI_SUCCESS)
      result = enabled;
  }
  return result;
}

static CUptiResult enable(void) {
  // An earlier client may have left a clock of its own, as PyTorch's profiler does.
  CUptiResult result = cupti.ActivityRegisterTimestampCallback(unix_time);
  if (result == CUPTI_SUCCESS)
    result = cupti.ActivityRegisterCallbacks(activity_lend_buffer, activity_take_buffer);
  if (result == CUPTI_SUCCESS)
    result = enable_callbacks();
  while (result == CUPTI_SUCCESS && enabled_kinds < COUNT(kinds)) {
    result = cupti.ActivityEnable(kinds[enabled_kinds]);
    enabled_kinds += result == CUPTI_SUCCESS;
  }
  return result;
}

static void unsubscribe(void) {
  if (subscribed) {
    cupti.Unsubscribe(subscriber);
    subscribed = false;
  }
}

static enum gtrace_cupti subscribe(uint32_t *detail) {
  CUptiResult result = cupti.Subscribe(&subscriber, on_call, NULL);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return GTRACE_CUPTI_OTHER_CLIENT;
  subscribed = result == CUPTI_SUCCESS;
  if (subscribed)
    result = enable();
  if (result != CUPTI_SUCCESS) {
    cupti_disable();
    unsubscribe();
    *detail = result;
    return GTRACE_CUPTI_FAILED;
  }
  if (!has_exit_handler)
    flush_at_exit();
  has_exit_handler = true;
  return GTRACE_CUPTI_ON;
}

// Inside cuInit, CUPTI may be set up but the driver cannot be asked about its devices.
void cupti_start(bool inside_cuinit) {
  enum gtrace_cupti state = GTRACE_CUPTI_NO_DRIVER;
  uint32_t version = 0, detail = 0;
  // Without a driver, any call overflows the stack of CUPTI 13.2.
  if (inside_cuinit ? driver_major_version() > 0 : driver_is_initialised())
    state = libcupti_load(&version);
  if (state == GTRACE_CUPTI_VERSION)
    detail = version;
  if (state == GTRACE_CUPTI_ON && !inside_cuinit)
    driver_read_buses();
  if (state == GTRACE_CUPTI_ON)
    state = subscribe(&detail);
  failed_inside_cuinit = inside_cuinit && state == GTRACE_CUPTI_FAILED;
  dlerror(); // or the job might take a failed look-up for its own
  SET_STATE(cupti_detail, detail);
  SET_STATE(cupti, state);
}

// Any other failure stands until the next waking, so as never to slip in between the sessions of
// another profiler.
void cupti_poll(void) {
  if (STATE(cupti) == GTRACE_CUPTI_NO_DRIVER || (failed_inside_cuinit && driver_is_initialised()))
    cupti_start(false);
  else if (subscribed)
    driver_read_buses();
}

void cupti_flush(bool forced) {
  if (subscribed) {
    driver_read_buses();
    cupti.ActivityFlushAll(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    activity_count_dropped(NULL, 0);
  }
}

void cupti_disable(void) {
  while (enabled_kinds > 0)
    cupti.ActivityDisable(kinds[--enabled_kinds]);
}

void cupti_leave(void) {
  unsubscribe();
  SET_STATE(cupti, GTRACE_CUPTI_OFF);
  SET_STATE(cupti_detail, 0);
}

// CUDA does not work in the child of a process that used it.
void cupti_forget(void) {
  subscribed = false;
  enabled_kinds = 0;
}
