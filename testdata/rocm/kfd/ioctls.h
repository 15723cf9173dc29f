#pragma once

// Answers an ioctl on /dev/kfd. Like every handler behind it, it returns 0 or an errno.
int kfd_ioctl(unsigned long request, void *arguments);
