// The C library's functions through which ROCr reaches the driver and its topology.
#include "device_files.h"
#include "engine.h"
#include "ioctls.h"

#include <cstdarg>
#include <cstring>
#include <dirent.h>
#include <dlfcn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace {

std::string in_emulated_sysfs(std::string_view path) {
  if (!path.starts_with("/sys/devices/virtual/kfd/"))
    return std::string(path);
  return text_setting("KFD_SYSFS").append(path.substr(strlen("/sys")));
}

template <class Function> Function *next_definition(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int open(const char *path, int flags, ...) {
  if (strcmp(path, "/dev/kfd") == 0)
    return open_kfd();
  if (int minor; sscanf(path, "/dev/dri/renderD%d", &minor) == 1)
    return open_render_node(minor);
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}

FILE *fopen(const char *path, const char *mode) {
  static auto *next = next_definition<FILE *(const char *, const char *)>("fopen");
  return next(in_emulated_sysfs(path).c_str(), mode);
}

DIR *opendir(const char *path) {
  static auto *next = next_definition<DIR *(const char *)>("opendir");
  return next(in_emulated_sysfs(path).c_str());
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void *arguments = va_arg(rest, void *);
  va_end(rest);
  if (!is_kfd(fd))
    return syscall(SYS_ioctl, fd, request, arguments);
  int error = kfd_ioctl(request, arguments);
  if (error != 0)
    errno = error;
  return error != 0 ? -1 : 0;
}

void *mmap(void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset) noexcept {
  bool of_kfd = is_kfd(fd);
  // A shared mapping of the zero device has no pages beyond its own length.
  if (of_kfd)
    flags = (flags & ~MAP_SHARED) | MAP_PRIVATE;
  auto *address = reinterpret_cast<void *>(
      syscall(SYS_mmap, wanted, bytes, long(protection), long(flags), long(fd), offset));
  if (of_kfd && address != MAP_FAILED && mapping_type(offset) == Mapping::doorbells)
    watch_doorbells(mapping_gpu_id(offset), address, bytes);
  return address;
}
}
#pragma GCC visibility pop
