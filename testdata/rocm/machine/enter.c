// Usage: enter SOCKET allow|fault PROGRAM [ARGUMENT...]
//
// Becomes PROGRAM, under a seccomp filter whose listener goes to the rocm.Machine at SOCKET. With
// "fault", process_vm_readv fails as it does on a GPU's mappings.
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/kfd_ioctl.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define IF_EQUAL_RETURN(value, action) UNLESS_EQUAL_SKIP(value, 1), RETURN(action)

// A filter cannot see paths. It traps only opens of existing files for reading and writing, which
// is how /dev/kfd is opened and little else is.
static int install_filter(__u32 vm_read_action) {
  struct sock_filter code[] = {
      LOAD(nr),
      IF_EQUAL_RETURN(SYS_process_vm_readv, vm_read_action),

      UNLESS_EQUAL_SKIP(SYS_openat, 5),
      LOAD(args[2]),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, O_ACCMODE | O_CREAT),
      IF_EQUAL_RETURN(O_RDWR, SECCOMP_RET_USER_NOTIF),
      RETURN(SECCOMP_RET_ALLOW),

      UNLESS_EQUAL_SKIP(SYS_ioctl, 7),
      LOAD(args[1]),
      IF_EQUAL_RETURN(AMDKFD_IOC_GET_VERSION, SECCOMP_RET_USER_NOTIF),
      IF_EQUAL_RETURN(AMDKFD_IOC_GET_CLOCK_COUNTERS, SECCOMP_RET_USER_NOTIF),
      IF_EQUAL_RETURN(AMDKFD_IOC_SMI_EVENTS, SECCOMP_RET_USER_NOTIF),
      RETURN(SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof code / sizeof *code, code};
  if (geteuid() != 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
    return -1;
  // SPEC_ALLOW keeps the kernel from slowing the program with speculation barriers. Without
  // WAIT_KILLABLE_RECV a signal would restart a call that the machine has half answered.
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                 SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                     SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                 &program);
}

static void send_listener(const char *path, int listener) {
  struct sockaddr_un machine = {.sun_family = AF_UNIX};
  snprintf(machine.sun_path, sizeof machine.sun_path, "%s", path);
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof listener)] = {0};
  struct msghdr message = {.msg_name = &machine,
                           .msg_namelen = sizeof machine,
                           .msg_iov = &(struct iovec){"", 1},
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
  struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof listener);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(rights), &listener, sizeof listener);
  if (sendmsg(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), &message, 0) < 0)
    err(127, "reach the machine at %s", path);
}

int main(int argc, char **argv) {
  if (argc < 4)
    errx(2, "usage: enter SOCKET allow|fault PROGRAM [ARGUMENT...]");
  int listener = install_filter(strcmp(argv[2], "fault") == 0 ? SECCOMP_RET_ERRNO | EFAULT
                                                              : SECCOMP_RET_ALLOW);
  if (listener < 0)
    err(127, "install a seccomp filter, which needs Linux 5.19");
  send_listener(argv[1], listener);
  execvp(argv[3], argv + 3);
  err(127, "run %s", argv[3]);
}
