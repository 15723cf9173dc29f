// The probes of probes.h. They are in assembly so that nothing comes before the nop, and the
// arguments are where the ABI puts them.

#if defined(__x86_64__)
#define ONE_ARGUMENT "8@%rdi"
#define TWO_ARGUMENTS "8@%rdi 8@%rsi"
#elif defined(__aarch64__)
#define ONE_ARGUMENT "8@x0"
#define TWO_ARGUMENTS "8@x0 8@x1"
#endif

.macro probe name, arguments, semaphore=0
  .text
  .balign 16
  .globl gtrace_\name
  .type gtrace_\name, %function
gtrace_\name:
  .cfi_startproc
.Lsite_\name:
  nop
  ret
  .cfi_endproc
  .size gtrace_\name, . - gtrace_\name

  // A SystemTap SDT note, version 3.
  .section .note.stapsdt, "", %note
  .balign 4
  .4byte 8, 2f - 1f, 3
  .asciz "stapsdt"
1:
  .8byte .Lsite_\name, .Lbase, \semaphore
  .asciz "gtrace"
  .asciz "\name"
  .asciz "\arguments"
2:
  .balign 4
.endm

probe report, ONE_ARGUMENT, gtrace_report_semaphore
probe task, ONE_ARGUMENT
probe call, ONE_ARGUMENT
probe memset_call, ONE_ARGUMENT
probe channels, ONE_ARGUMENT
probe works, ONE_ARGUMENT
probe name, TWO_ARGUMENTS

// Readers of the notes tell from this section's address whether the file was prelinked.
.section .stapsdt.base, "a", %progbits
.Lbase:
  .byte 0

.section .probes, "aw", %progbits
  .balign 2
  .globl gtrace_report_semaphore
  .hidden gtrace_report_semaphore
gtrace_report_semaphore:
  .2byte 0

.section .note.GNU-stack, "", %progbits
