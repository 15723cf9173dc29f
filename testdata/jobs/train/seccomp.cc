#include "seccomp.h"

#include "../../sim/common/process.h"

#include <cstddef>
#include <iterator>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

void kill_on_unknown_system_calls() {
  // x86-64 left these numbers unused until uretprobe took 335 and uprobe 336.
  constexpr unsigned first_unknown = 335, last_unknown = 423;
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_unknown, 0, 2),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last_unknown, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  sock_fprog program{std::size(filter), filter};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    die("cannot install the seccomp filter");
}
