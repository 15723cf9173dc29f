// A made-up stand-in for the functions that came with HIP 6.4 and 7. It runs nothing.
#define NOTHING(name)                                                                              \
  int name(void) {                                                                                 \
    __asm__ volatile("nop");                                                                       \
    return 0;                                                                                      \
  }

NOTHING(hipLaunchKernel)
NOTHING(hipLaunchKernelExC)
NOTHING(hipDrvLaunchKernelEx)
NOTHING(hipStreamBeginCapture)
NOTHING(hipEventRecordWithFlags)
NOTHING(hipStreamWaitEvent)
