// /proc/PID/maps must show the real names and offsets. As root the files are made in a tmpfs that
// is mounted nowhere, whose paths the kernel prints from its own top. Otherwise their names differ.
#include "device_files.h"

#include <atomic>
#include <linux/mount.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

namespace {

std::string render_path(int minor) { return "dev/dri/renderD" + std::to_string(minor); }

int make_device_tree() {
  int context = syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
  if (context < 0)
    return -1;
  syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0);
  int top = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
  close(context);
  std::string first = render_path(first_render_minor);
  // No regular file can be mapped at an offset with bit 63 set. The device behind /dev/zero can.
  bool made = mkdirat(top, "dev", 0755) == 0 && mkdirat(top, "dev/dri", 0755) == 0 &&
              mknodat(top, "dev/kfd", S_IFCHR | 0600, makedev(1, 5)) == 0 &&
              mknodat(top, first.c_str(), S_IFREG | 0600, 0) == 0;
  for (size_t i = 1; made && i < gpus().size(); i++)
    made = linkat(top, first.c_str(), top, render_path(first_render_minor + i).c_str(), 0) == 0;
  if (!made && top >= 0)
    close(top);
  return made ? top : -1;
}

struct DeviceFiles {
  int tree = make_device_tree();
  int memory_file = tree >= 0 ? open_in_tree(render_path(first_render_minor))
                              : memfd_create("renderD128", MFD_CLOEXEC);
  char *memory;

  DeviceFiles() {
    memory = static_cast<char *>(mmap(nullptr, device_memory_bytes, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_NORESERVE, memory_file, 0));
    if (memory == MAP_FAILED || ftruncate(memory_file, device_memory_bytes) != 0)
      die("cannot make the GPUs' memory");
  }

  int open_in_tree(const std::string &path) const {
    return openat(tree, path.c_str(), O_RDWR | O_CLOEXEC);
  }
};

std::atomic<int> kfd_fd = -1;

} // namespace

int open_kfd() {
  const auto &files = immortal<DeviceFiles>();
  return kfd_fd = files.open_in_tree(files.tree >= 0 ? "dev/kfd" : "/dev/zero");
}

// The number alone does not tell, since ROCr may have closed it.
bool is_kfd(int fd) {
  struct stat status;
  return fd >= 0 && fd == kfd_fd && fstat(fd, &status) == 0 && status.st_rdev == makedev(1, 5);
}

int open_render_node(int minor) {
  const auto &files = immortal<DeviceFiles>();
  return files.tree >= 0 ? files.open_in_tree(render_path(minor))
                         : fcntl(files.memory_file, F_DUPFD_CLOEXEC, 0);
}

char *device_memory() { return immortal<DeviceFiles>().memory; }

void discard_device_memory(uint64_t offset, uint64_t bytes) {
  fallocate(immortal<DeviceFiles>().memory_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
            bytes);
}
