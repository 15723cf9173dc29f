// A job that uses ROCr without HIP. Each of its workloads is a file.
#include "system.h"

int main() {
  CHECK(hsa_init);
  run_workload();
  CHECK(hsa_shut_down);
}
