// Finds libcupti. It is never unloaded, since the driver keeps pointers into it.
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "agent.h"

#include "cuda_libraries.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

struct cupti_functions cupti;

// Where libcupti is, from the folder of libcudart.
static const char *const places[] = {
    ".",                           // conda, pip from CUDA 13, and toolkits that have it in lib64
    "../../cuda_cupti/lib",        // pip's nvidia/cuda_runtime/lib
    "../extras/CUPTI/lib64",       // a toolkit's lib64
    "../../../extras/CUPTI/lib64", // a toolkit's targets/*/lib
};

struct search {
  const char *prefix;
  char path[PATH_MAX];
};

// pip's tools may put a hash between a library's name and its ".so".
static int match(struct dl_phdr_info *object, size_t size, void *argument) {
  struct search *search = argument;
  const char *slash = strrchr(object->dlpi_name, '/');
  size_t length = strlen(search->prefix);
  if (!slash || strncmp(slash + 1, search->prefix, length) != 0 ||
      (slash[1 + length] != '.' && slash[1 + length] != '-'))
    return 0;
  snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
  return 1;
}

static void *open_in(const char *folder, const char *place, int major) {
  char path[PATH_MAX];
  int length = folder ? snprintf(path, sizeof path, "%s/%s/libcupti.so.%d", folder, place, major)
                      : snprintf(path, sizeof path, "libcupti.so.%d", major);
  return length < (int)sizeof path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
}

static void *open_library(void) {
  // Two copies in one process would compete for the driver.
  struct search search = {.prefix = "libcupti"};
  if (dl_iterate_phdr(match, &search))
    return dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);

  // A CUPTI works with the drivers of its own major version and of later ones.
  int newest = driver_major_version();
  if (newest == 0 || newest > NEWEST_MAJOR)
    newest = NEWEST_MAJOR;
  void *library = NULL;
  for (int major = newest; !library && major >= OLDEST_MAJOR; major--)
    library = open_in(NULL, NULL, major);

  search.prefix = "libcudart";
  if (library || !dl_iterate_phdr(match, &search))
    return library;
  *strrchr(search.path, '/') = '\0';
  for (int major = newest; major >= OLDEST_MAJOR; major--)
    for (size_t i = 0; !library && i < COUNT(places); i++)
      library = open_in(search.path, places[i], major);
  return library;
}

enum gtrace_cupti libcupti_load(uint32_t *version) {
  static void *library;
  if (!library)
    library = open_library();
  __typeof__(cuptiGetVersion) *get_version = library ? dlsym(library, "cuptiGetVersion") : NULL;
  if (!get_version || get_version(version) != CUPTI_SUCCESS)
    return GTRACE_CUPTI_MISSING;
  if (!activity_knows_version(*version))
    return GTRACE_CUPTI_VERSION;
#define RESOLVE(name)                                                                              \
  if (!(cupti.name = dlsym(library, "cupti" #name)))                                               \
    return GTRACE_CUPTI_VERSION;
  CUPTI_FUNCTIONS(RESOLVE)
  return GTRACE_CUPTI_ON;
}
