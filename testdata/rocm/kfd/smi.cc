#include "smi.h"

#include "../common/gate.h"

#include <cstdarg>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <thread>

namespace {

int connect_to_machine() {
  sockaddr_un machine{AF_UNIX, {}};
  if (text_setting("KFD_MACHINE").copy(machine.sun_path, sizeof machine.sun_path - 1) == 0)
    return -1;
  int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (connect(fd, reinterpret_cast<sockaddr *>(&machine), sizeof machine) != 0)
    die(std::string("cannot reach the machine at ") + machine.sun_path);
  return fd;
}

void replay(int stream, const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  ssize_t sent;
  while ((sent = sendfile(stream, file, nullptr, 1 << 20)) > 0) {
  }
  if (sent < 0)
    die("cannot replay " + path);
  close(file);
  for (int unread; ioctl(stream, SIOCOUTQ, &unread) == 0 && unread > 0;)
    sleep_us(1000);
  gate_say("replayed");
}

} // namespace

void report_smi(const Gpu &gpu, kfd_smi_event event, int64_t time, const char *detail, ...) {
  static const int machine = connect_to_machine();
  char message[128];
  int length = sprintf(message, "%c%x %ld -%d ", gpu.index, event, time, getpid());
  va_list values;
  va_start(values, detail);
  length += vsprintf(message + length, detail, values);
  va_end(values);
  message[length++] = '\n';
  if (machine >= 0)
    send(machine, message, length, MSG_NOSIGNAL);
}

int open_smi(kfd_ioctl_smi_events_args &request) {
  const Gpu *gpu = find_gpu(request.gpuid);
  int ends[2];
  if (!gpu || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return EINVAL;
  request.anon_fd = ends[0];
  if (std::string path = text_setting("KFD_SMI_REPLAY"); gpu->index == 0 && !path.empty())
    std::thread(replay, ends[1], path).detach();
  return 0;
}
