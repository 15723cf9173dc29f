//go:build linux

#include "go_asm.h"
#include "textflag.h"

// loaderSpawn and loaderThread never run in gtrace. They are copied into the process, so they follow
// C's calling convention, and refer to nothing but the mailbox, which is in BX.

#define SYS_write 1
#define SYS_close 3
#define SYS_rt_sigprocmask 14
#define SYS_readlink 89
#define SYS_clock_nanosleep 230
#define SYS_memfd_create 319
#define SIG_BLOCK 0
#define CLOCK_MONOTONIC 1
#define MFD_CLOEXEC 1
#define EINTR 4
#define ENOSPC 28
#define RTLD_NOW 2
#define RTLD_NOLOAD 4

#define FUNCTION(name) (mailbox_Calls+name)(BX)
#define CALL_C(name) MOVQ FUNCTION(name), R11; XORL AX, AX; CALL R11
#define SYSTEM_CALL(number) MOVL $number, AX; SYSCALL
#define BEGIN(step) MOVQ $step, mailbox_Step(BX)
#define END_OF_CODE QUAD $0x0b0f0b0f0b0f0b0f

#define FIND_LOADED \
	LEAQ mailbox_Name(BX), DI; \
	MOVL $(RTLD_NOW|RTLD_NOLOAD), SI; \
	CALL_C(calls_Dlopen)

#define FIND_IN_LIBDL(name, function) \
	MOVQ R12, DI; \
	LEAQ name(BX), SI; \
	CALL_C(calls_LibcDlsym); \
	MOVQ AX, FUNCTION(function); \
	TESTQ AX, AX; \
	JZ failed

// loaderSpawn runs on the borrowed thread, and leaves pthread_create's result in R12. It may change
// any register, since it returns into the signal frame.
TEXT loaderSpawn<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ AX // aligns the stack

	// gtrace has blocked them already, unless it has died.
	MOVL $SIG_BLOCK, DI
	LEAQ mailbox_HeldSignals(BX), SI
	XORL DX, DX
	MOVL $8, R10
	SYSTEM_CALL(SYS_rt_sigprocmask)

	CALL_C(calls_ErrnoLocation)
	MOVQ AX, R13
	MOVL (R13), R14
	LEAQ mailbox_Thread(BX), DI
	XORL SI, SI
	MOVQ mailbox_Address(BX), DX
	ADDQ $const_threadCodeAt, DX
	MOVQ BX, CX
	CALL_C(calls_PthreadCreate)
	MOVL AX, R12
	MOVL R14, (R13)
	POPQ AX

	// The kernel sets Returned, to the signal mask, when this thread is already in libc's code.
	MOVL $SIG_BLOCK, DI
	XORL SI, SI
	LEAQ mailbox_Returned(BX), DX
	MOVL $8, R10
	MOVL $SYS_rt_sigprocmask, AX
	MOVQ mailbox_SystemCall(BX), R11
	JMP  R11
	END_OF_CODE

// loaderThread is the start routine of a new thread. It needs nothing more from gtrace, and ends by
// unmapping itself. R12 is a library's handle, and R13 the file's descriptor.
TEXT loaderThread<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX
	PUSHQ R12
	PUSHQ R13
	MOVQ  DI, BX
	MOVQ  $-1, R13
	CALL_C(calls_PthreadSelf)
	MOVQ  AX, DI
	CALL_C(calls_PthreadDetach)

	CMPQ  FUNCTION(calls_Dlopen), $0
	JNE   look
	BEGIN(const_stepLibdl)
	LEAQ  mailbox_Libdl(BX), DI
	MOVL  $RTLD_NOW, SI
	CALL_C(calls_LibcDlopen)
	MOVQ  AX, R12
	TESTQ AX, AX
	JZ    failed
	FIND_IN_LIBDL(mailbox_Dlopen, calls_Dlopen)
	FIND_IN_LIBDL(mailbox_Dlsym, calls_Dlsym)
	FIND_IN_LIBDL(mailbox_Dlerror, calls_Dlerror)

look:
	BEGIN(const_stepLook)
	FIND_LOADED
	MOVQ  AX, R12
	MOVQ  AX, mailbox_WasLoaded(BX)
	TESTQ AX, AX
	JNZ   symbol

	BEGIN(const_stepPath)
	LEAQ  mailbox_ThreadSelf(BX), DI
	LEAQ  mailbox_ThreadPath(BX), SI
	MOVL  $(const_shortSize-1), DX
	SYSTEM_CALL(SYS_readlink)
	TESTQ AX, AX
	JS    finish

	BEGIN(const_stepFile)
	LEAQ  mailbox_Name(BX), DI
	MOVL  $MFD_CLOEXEC, SI
	SYSTEM_CALL(SYS_memfd_create)
	TESTQ AX, AX
	JS    finish
	MOVQ  AX, R13
	MOVQ  AX, DI
	MOVQ  mailbox_Image(BX), SI
	MOVQ  mailbox_ImageSize(BX), DX
	SYSTEM_CALL(SYS_write)
	TESTQ AX, AX
	JS    finish
	CMPQ  AX, mailbox_ImageSize(BX)
	MOVL  $ENOSPC, AX
	JNE   finish

	BEGIN(const_stepOpen)
	LEAQ  mailbox_Path(BX), DI
	MOVL  $const_shortSize, SI
	LEAQ  mailbox_PathFormat(BX), DX
	LEAQ  mailbox_ThreadPath(BX), CX
	MOVQ  R13, R8
	CALL_C(calls_Snprintf)
	LEAQ  mailbox_Path(BX), DI
	MOVL  $RTLD_NOW, SI
	CALL_C(calls_Dlopen)
	MOVQ  AX, R12
	TESTQ AX, AX
	JZ    explain
	MOVQ  R13, DI
	SYSTEM_CALL(SYS_close)
	MOVQ  $-1, R13

	// If two loaders have raced, both start the copy that came first.
	FIND_LOADED
	TESTQ   AX, AX
	CMOVQNE AX, R12

symbol:
	BEGIN(const_stepSymbol)
	MOVQ    R12, DI
	LEAQ    mailbox_Start(BX), SI
	CALL_C(calls_Dlsym)
	TESTQ   AX, AX
	JZ      explain
	BEGIN(const_stepStart)
	CALL    AX
	MOVLQSX AX, AX
	JMP     finish

explain:
	CALL_C(calls_Dlerror)
	LEAQ mailbox_Message(BX), DI
	MOVL $const_messageSize, SI
	LEAQ mailbox_StringFormat(BX), DX
	MOVQ AX, CX
	CALL_C(calls_Snprintf)

failed:
	MOVL $1, AX

finish:
	MOVQ  AX, mailbox_Result(BX)
	TESTQ R13, R13
	JS    done
	MOVQ  R13, DI
	SYSTEM_CALL(SYS_close)

done:
	MOVQ $1, mailbox_Done(BX)

linger:
	MOVQ $const_lingerSeconds, mailbox_TimeLeft(BX)

sleep:
	MOVL $CLOCK_MONOTONIC, DI
	XORL SI, SI
	LEAQ mailbox_TimeLeft(BX), DX
	MOVQ DX, R10
	SYSTEM_CALL(SYS_clock_nanosleep)
	CMPQ AX, $-EINTR
	JEQ  sleep
	CMPQ mailbox_Returned(BX), $0
	JEQ  linger

	MOVQ mailbox_Address(BX), DI
	MOVQ mailbox_Size(BX), SI
	MOVQ FUNCTION(calls_Munmap), R11
	POPQ R13
	POPQ R12
	POPQ BX
	JMP  R11
	END_OF_CODE

// func loaderAddresses() (spawn, thread unsafe.Pointer)
TEXT ·loaderAddresses(SB), NOSPLIT, $0-16
	LEAQ loaderSpawn<>(SB), AX
	MOVQ AX, spawn+0(FP)
	LEAQ loaderThread<>(SB), AX
	MOVQ AX, thread+8(FP)
	RET
