// The lines are those of the emulated AMD driver, in testdata/rocm/kfd/stalls.cc.
#include "migration.h"

#include "../../sim/common/process.h"

#include <sys/socket.h>
#include <sys/un.h>

namespace {

enum Event { migrate_start = 5, migrate_end, page_fault_start, page_fault_end };

int connect_to_machine() {
  sockaddr_un machine{AF_UNIX, {}};
  text_setting("KFD_MACHINE").copy(machine.sun_path, sizeof machine.sun_path - 1);
  int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (connect(fd, reinterpret_cast<sockaddr *>(&machine), sizeof machine) != 0)
    die(std::string("cannot reach the machine at ") + machine.sun_path);
  return fd;
}

template <class... Values> void report(Event event, const char *detail, Values... values) {
  static const int machine = connect_to_machine();
  constexpr char first_gpu = 0;
  char message[128];
  int length =
      sprintf(message, "%c%x %ld -%d ", first_gpu, event, clock_ns(CLOCK_BOOTTIME), getpid());
  length += sprintf(message + length, detail, values...);
  send(machine, message, length, MSG_NOSIGNAL);
}

} // namespace

void migrate_pages() {
  constexpr long pages = 512, block_us = 1000;
  constexpr int trigger = 1; // a fault of the GPU's
  const long gpu = number_setting("JOB_KFD_GPU"),
             blocks = number_setting("JOB_MIGRATION_US") / block_us;
  for (long block = 0; block < blocks; block++) {
    long page = 0x7f0000000 + block * pages;
    report(page_fault_start, "@%lx(%lx) W\n", page, gpu);
    report(migrate_start, "@%lx(%lx) 0->%lx 0:%lx %d\n", page, pages, gpu, gpu, trigger);
    sleep_us(block_us);
    report(migrate_end, "@%lx(%lx) 0->%lx %d 0\n", page, pages, gpu, trigger);
    report(page_fault_end, "@%lx(%lx) M\n", page, gpu);
  }
}
