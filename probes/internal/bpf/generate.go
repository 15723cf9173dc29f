// Package bpf loads the BPF programs, and attaches them in the best way that the kernel offers.
package bpf

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -tags linux -type envelope -type scratch -type row_flag gtrace ../../../bpf/gtrace.c -- -Wall -Wextra -Wno-unused-parameter -Werror -mcpu=v3
