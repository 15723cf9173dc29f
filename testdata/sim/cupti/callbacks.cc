// The callback API. Only the driver's domain has anything to report.
#include "../common/process.h"
#include "library.h"

#include <atomic>
#include <cupti_driver_cbid.h>

// Never freed: as in NVIDIA's, a callback may still be running when cuptiUnsubscribe returns.
struct CUpti_Subscriber_st {
  CUpti_CallbackFunc callback;
  void *data;
  std::atomic<bool> enabled[CUPTI_DRIVER_TRACE_CBID_SIZE] = {};
};

namespace {

// With SIM_CUPTI_TAKEN, another profiler was there first.
std::atomic<CUpti_SubscriberHandle> subscriber =
    number_setting("SIM_CUPTI_TAKEN") ? new CUpti_Subscriber_st{nullptr, nullptr} : nullptr;

const char *driver_call_name(uint32_t id) {
  switch (id) {
#include <driver_call_names.inc> // the test bed makes it from cupti_driver_cbid.h
  default:
    return nullptr;
  }
}

bool is_current(CUpti_SubscriberHandle handle) { return handle && handle == subscriber; }

void call_back(ApiCall &call, CUpti_ApiCallbackSite site) {
  CUpti_SubscriberHandle current = subscriber;
  if (!current || !current->enabled[call.callback_id])
    return;
  CUpti_CallbackData data{};
  data.callbackSite = site;
  data.functionName = call.name;
  data.functionReturnValue = &call.result;
  data.context = call.context;
  data.contextUid = context_id(call.device);
  data.correlationData = &call.tool_data;
  data.correlationId = call.correlation;
  current->callback(current->data, CUPTI_CB_DOMAIN_DRIVER_API, call.callback_id, &data);
}

} // namespace

void call_entered(ApiCall &call) { call_back(call, CUPTI_API_ENTER); }

void call_leaving(ApiCall &call) { call_back(call, CUPTI_API_EXIT); }

CUPTI_ENTRY cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *data) {
  if (!handle)
    return CUPTI_ERROR_INVALID_PARAMETER;
  if (!attach_to_driver())
    return CUPTI_ERROR_NOT_INITIALIZED;
  CUpti_SubscriberHandle none = nullptr, added = new CUpti_Subscriber_st{callback, data};
  if (!subscriber.compare_exchange_strong(none, added)) {
    delete added;
    return logged(__func__, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  }
  *handle = added;
  return logged(__func__, CUPTI_SUCCESS);
}

CUPTI_ENTRY cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  bool removed = handle && subscriber.compare_exchange_strong(handle, nullptr);
  return logged(__func__, removed ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER);
}

CUPTI_ENTRY cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (!is_current(handle))
    return CUPTI_ERROR_INVALID_PARAMETER;
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API)
    return CUPTI_SUCCESS;
  if (!driver_call_name(id))
    return CUPTI_ERROR_INVALID_PARAMETER;
  handle->enabled[id] = enable && handle->callback;
  return CUPTI_SUCCESS;
}

CUPTI_ENTRY cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain) {
  if (!is_current(handle))
    return CUPTI_ERROR_INVALID_PARAMETER;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
    for (auto &enabled : handle->enabled)
      enabled = enable && handle->callback;
  return CUPTI_SUCCESS;
}

CUPTI_ENTRY cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
  if (!name || domain != CUPTI_CB_DOMAIN_DRIVER_API)
    return CUPTI_ERROR_INVALID_PARAMETER;
  *name = driver_call_name(id);
  return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}
