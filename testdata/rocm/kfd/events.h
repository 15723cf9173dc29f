// KFD's events, on which a thread sleeps until the GPU interrupts.
#pragma once

#include <cstdint>
#include <linux/kfd_ioctl.h>

int create_event(kfd_ioctl_create_event_args &);
int destroy_event(kfd_ioctl_destroy_event_args &);
int set_event(kfd_ioctl_set_event_args &);
int reset_event(kfd_ioctl_reset_event_args &);
int wait_events(kfd_ioctl_wait_events_args &);

void interrupt(uint32_t event_id);
