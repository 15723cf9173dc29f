// long hold(void *area, void *area_after, long components, long spins); see working.c.

#define KEPT rax, rbx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
#define PATTERN 0x13570000
#define DIRECTION_AND_CARRY 0x401

  .text
  .globl hold
  .type hold, @function
hold:
  .cfi_startproc
  .irp register, rbx, rbp, r12, r13, r14, r15, rsi, rdx
  push %\register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\register, 0
  .endr
  mov %edx, %eax
  xor %edx, %edx
  xrstor (%rdi)
  .set i, 1
  .irp register, KEPT
  mov $PATTERN + i, %\register
  .set i, i + 1
  .endr
  .set i, 1
  .rept 16
  movq $PATTERN - i, -8 * i(%rsp)
  .set i, i + 1
  .endr
  std
  stc

1:
  dec %rcx // leaves the carry alone
  jnz 1b

  lea -128(%rsp), %rsp
  .cfi_adjust_cfa_offset 128
  pushf
  .cfi_adjust_cfa_offset 8
  pop %rcx
  .cfi_adjust_cfa_offset -8
  lea 128(%rsp), %rsp
  .cfi_adjust_cfa_offset -128
  cld
  not %rcx
  and $DIRECTION_AND_CARRY, %rcx
  .set i, 1
  .irp register, KEPT
  xor $PATTERN + i, %\register
  or %\register, %rcx
  .set i, i + 1
  .endr
  .set i, 1
  .rept 16
  mov -8 * i(%rsp), %rax
  xor $PATTERN - i, %rax
  or %rax, %rcx
  .set i, i + 1
  .endr
  mov (%rsp), %eax
  xor %edx, %edx
  mov 8(%rsp), %rsi
  xsave (%rsi)
  mov %rcx, %rax
  .irp register, rdx, rsi, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .cfi_adjust_cfa_offset -8
  .cfi_restore %\register
  .endr
  ret
  .cfi_endproc
  .size hold, . - hold

  .section .note.GNU-stack, "", @progbits
