#pragma once

// Takes JOB_MIGRATION_US, in page faults that are reported to the rocm.Machine at KFD_MACHINE.
void migrate_pages();
