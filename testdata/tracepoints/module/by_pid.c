// As AMD's present driver: the tracepoints give the host's pid.
#define OWNER pid
#define OWNER_OF(host_pid) (host_pid)
#include "driver.h"
