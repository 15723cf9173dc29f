// As AMD's earlier driver: the tracepoints give a pasid. The test puts the same number in sysfs.
#define OWNER pasid
#define OWNER_OF(host_pid) (0x8000 + (host_pid))
#include "driver.h"
