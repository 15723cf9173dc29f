// A job that uses HIP. Each of its workloads is a file.
#include "../common/workload.h"

int main() { run_workload(); }
