// Takes the paths of both roctx libraries. The end of each range is followed by a mark that says
// so.
#include "../lib/roctx.h"
#include "rocm/common/gate.h"

#include <dlfcn.h>
#include <pthread.h>

static struct roctx old, sdk;

static void *load(struct roctx *functions, const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    gate_say(dlerror());
    _exit(1);
  }
  *functions = (struct roctx){dlsym(library, "roctxMarkA"), dlsym(library, "roctxRangePushA"),
                              dlsym(library, "roctxRangePop"), dlsym(library, "roctxRangeStartA"),
                              dlsym(library, "roctxRangeStop")};
  return library;
}

static void *stop_in_sdk(void *id) {
  sdk.stop(*(uint64_t *)id);
  return NULL;
}

// The two libraries' ranges overlap, and have the same ids.
static void side_by_side(void) {
  old.push("old push");
  sdk.push("sdk push");
  uint64_t old_id = old.start("old start"), sdk_id = sdk.start("sdk start");
  old.mark("all open");
  old.pop();
  sdk.mark("old push ended");
  sdk.pop();
  sdk.mark("sdk push ended");
  old.stop(old_id);
  old.mark("old start ended");
  pthread_t other;
  pthread_create(&other, NULL, stop_in_sdk, &sdk_id);
  pthread_join(other, NULL);
  sdk.mark("sdk start ended");
}

static void through_both(void) {
  old.push("outer");
  old.push("inner");
  uint64_t id = old.start("started");
  for (int i = 0; i < 3; i++)
    old.mark("again");
  old.pop();
  old.mark("inner ended");
  old.stop(id);
  old.mark("started ended");
  old.pop();
  old.mark("outer ended");
}

int main(int count, char **paths) {
  if (count != 3)
    return 2;
  void (*forward_to)(const struct roctx *) = dlsym(load(&old, paths[1]), "roctx_forward_to");
  load(&sdk, paths[2]);
  old.push("before the attach");
  gate_ready();
  old.pop();
  side_by_side();
  forward_to(&sdk);
  through_both();
  gate_done();
}
