#include "api_scope.h"

#include "device.h"

static std::atomic<uint32_t> last_correlation;
static thread_local uint32_t current_correlation;

uint32_t ApiScope::correlation() { return current_correlation; }

void ApiScope::enter() {
  call_.correlation = ++last_correlation;
  call_.context = current_context();
  call_.device = current_device();
  tool_->entered(call_);
  current_correlation = call_.correlation; // the tool's callback may have made calls of its own
}

void ApiScope::report(CUresult result) {
  current_correlation = 0;
  call_.result = result;
  tool_->leaving(call_);
}
