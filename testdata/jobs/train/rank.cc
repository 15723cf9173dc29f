#include "rank.h"

#include "call_log.h"
#include "gate.h"
#include "seccomp.h"
#include "workload.h"

#include <dlfcn.h>

namespace {

std::unique_ptr<Workload> make_workload() {
  // As a framework that links it does.
  if (number_setting("JOB_LOAD_CUPTI") && !dlopen("libcupti.so.12", RTLD_NOW))
    die(dlerror());
  use_own_device();
  std::string name = text_setting("JOB_WORKLOAD");
  if (name == "train")
    return make_training_workload();
  if (name == "coverage")
    return make_coverage_workload();
  if (name == "cuda")
    return make_cuda_workload();
  die("unknown workload: " + name);
}

void begin_step(int step) {
  set_step(step);
  while (step == number_setting("JOB_STUCK_STEP", -1))
    pause();
  sleep_us(number_setting("JOB_LATE_US"));
}

void say(const char *word, int rank) { dprintf(STDOUT_FILENO, "%s %d\n", word, rank); }

} // namespace

void run_rank(const std::string &dir, int rank) {
  if (number_setting("JOB_SECCOMP"))
    kill_on_unknown_system_calls();
  Gate &gate = Gate::in(dir);
  const bool gated = number_setting("JOB_GATED");
  const int warmup = number_setting("JOB_WARMUP");
  const int steps = number_setting("JOB_STEPS"); // negative: until stopped

  std::unique_ptr<Workload> workload;
  if (!number_setting("JOB_LOAD_AFTER_GATE")) {
    workload = make_workload();
    for (int step = 0; step < warmup; step++) {
      begin_step(step);
      workload->step();
    }
    if (gated)
      workload->go_quiet();
  }
  say("ready", rank);

  if (gated)
    gate.wait_until_open();
  if (!workload)
    workload = make_workload();
  for (int step = warmup; (steps < 0 || step < warmup + steps) && gate.may_begin(step); step++) {
    begin_step(step);
    if (step == warmup)
      workload->after_gate();
    workload->step();
  }
  workload->go_quiet();
  say("done", rank);

  if (gated)
    gate.wait_for_quit();
  set_step(-1);
  workload.reset();
  _exit(0); // the simulator's threads are still there
}
