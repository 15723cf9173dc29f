#pragma once

// Acts like a container profile from before the system calls that uprobes make on a job's behalf.
void kill_on_unknown_system_calls();
