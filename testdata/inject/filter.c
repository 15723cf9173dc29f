// The job's seccomp filters.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "job.h"

enum { CLONE3 = 435, KILL = SECCOMP_RET_KILL_PROCESS };

// Each gives its verdict on one call, if the third argument has one of some bits, or if none are named.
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

void install_filter(const char *name) {
  size_t i = 0;
  while (strcmp(filters[i].name, name) != 0) CHECK(++i < sizeof filters / sizeof *filters);
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, filters[i].call, filters[i].bits ? 0 : 2, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, filters[i].bits, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, filters[i].verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0);
}
