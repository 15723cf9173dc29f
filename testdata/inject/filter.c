// The job's seccomp filters.
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "job.h"

enum { CLONE3 = 435, KILL = SECCOMP_RET_KILL_PROCESS };

// Each gives its verdict on one call, if the third argument has one of some bits, or if none are
// named.
static const struct {
  const char *name;
  unsigned call, bits, verdict;
} filters[] = {
    {"no-clone3", CLONE3, 0, SECCOMP_RET_ERRNO | ENOSYS}, // as Docker has
    {"kill-reboot", SYS_reboot, 0, KILL},
    {"kill-memfd", SYS_memfd_create, 0, KILL},
    {"trap-exec-memory", SYS_mprotect, PROT_EXEC, SECCOMP_RET_TRAP},
    {"no-memfd", SYS_memfd_create, 0, SECCOMP_RET_ERRNO | EPERM},
    {"no-exec-memory", SYS_mprotect, PROT_EXEC, SECCOMP_RET_ERRNO | EPERM},
};

static void install(struct sock_filter *code, size_t length) {
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code}) == 0);
}

#define ALLOW(call)                                                                                \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                           \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

// This kills at every call but the job's own and those that gtrace asks a filter about.
static void install_allow_list(void) {
  enum { X32_BIT = 0x40000000 };
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, KILL),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLONE3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      ALLOW(gettid),
      ALLOW(sigaltstack),
      ALLOW(rt_sigtimedwait),
      ALLOW(exit_group),
      ALLOW(rt_sigreturn),
      ALLOW(rt_sigprocmask),
      ALLOW(restart_syscall),
      ALLOW(exit),
      ALLOW(futex),
      ALLOW(clock_nanosleep),
      ALLOW(nanosleep),
      ALLOW(rt_sigaction),
      ALLOW(mmap),
      ALLOW(mprotect),
      ALLOW(munmap),
      ALLOW(madvise),
      ALLOW(brk),
      ALLOW(clone),
      ALLOW(prctl),
      ALLOW(set_robust_list),
      ALLOW(rseq),
      ALLOW(sched_getaffinity),
      ALLOW(getpid),
      ALLOW(memfd_create),
      ALLOW(readlink),
      ALLOW(openat),
      ALLOW(close),
      ALLOW(read),
      ALLOW(pread64),
      ALLOW(write),
      ALLOW(stat),
      ALLOW(fstat),
      ALLOW(newfstatat),
      ALLOW(lseek),
      ALLOW(getrandom),
      ALLOW(clock_gettime),
      BPF_STMT(BPF_RET | BPF_K, KILL),
  };
  install(code, sizeof code / sizeof *code);
}

void install_filter(const char *name) {
  if (strcmp(name, "allow-list") == 0) {
    install_allow_list();
    return;
  }
  size_t i = 0;
  while (strcmp(filters[i].name, name) != 0)
    CHECK(++i < sizeof filters / sizeof *filters);
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, filters[i].call, filters[i].bits ? 0 : 2, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, filters[i].bits, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, filters[i].verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  install(code, sizeof code / sizeof *code);
}
