BINARY ?= gtrace
PREFIX ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# Packages run one at a time, since their jobs would otherwise compete for the same cores.
GO_TEST = go test -count=1 -p 1 -timeout 25m $(TESTFLAGS)
TOOL = go run ./internal/testbed/tool

.PHONY: build install uninstall dist demo demo-job demo-rocm test test-race fuzz test-matrix test-pytorch bench soak gpu-test lint generate check-generated clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o $(BINARY) ./cmd/gtrace

install:
	packaging/install.sh '$(BINARY)' '$(PREFIX)' '$(DESTDIR)'

uninstall:
	cd '$(DESTDIR)$(PREFIX)' && rm -f bin/gtrace share/man/man1/gtrace.1 share/bash-completion/completions/gtrace \
		share/zsh/site-functions/_gtrace share/fish/vendor_completions.d/gtrace.fish lib/systemd/system/gtrace-watch.service

dist:
	packaging/dist.sh '$(VERSION)' dist

demo: build
	go run ./internal/testbed/demo -gtrace $(abspath $(BINARY)) -dir demo

demo-job: build
	go run ./internal/testbed/demo -keep -gtrace $(abspath $(BINARY))

demo-rocm: build
	go run ./internal/testbed/demo -rocm -gtrace $(abspath $(BINARY)) -dir demo/rocm

test:
	$(GO_TEST) ./...

# The packages that start goroutines and can be tested alone, and a test of each command on a binary that is built likewise.
RACE_PACKAGES = capture handoff input metrics rolling top watching
RACE_PROBES = child counters counters/nvidia python smi tracepoint
RACE_E2E = DefaultOutputsAre|LiveEventsStop|SignalAndRequestDump|WatchAndTopShowCounters|ExportMergesMachines|InjectWakesAnAgent|AStormsStalls
test-race:
	@for name in $(subst |, ,$(RACE_E2E)); do grep -q "^func Test$$name" internal/e2e/*_test.go || { echo "RACE_E2E: no Test$$name" >&2; exit 1; }; done
	GORACE=atexit_sleep_ms=0 go test -race -vet=off -count=1 -run '^Test' -skip 'Memory|TheRealUI' $(RACE_PACKAGES:%=./internal/%) $(RACE_PROBES:%=./probes/internal/%)
	go test -race -vet=off -count=1 -run '^Test($(RACE_E2E))' ./internal/e2e

# An input that fails is left in its package's testdata/fuzz, where make test runs it from then on.
FUZZTIME ?= 30s
fuzz:
	@grep -rq --include='*_test.go' '^func Fuzz$(FUZZ)' . || { echo "no fuzz test is named Fuzz$(FUZZ)..." >&2; exit 1; }
	@grep -r --include='*_test.go' -o '^func Fuzz$(FUZZ)[A-Za-z0-9]*' . | sed 's|/[^/]*:func | |' | sort | while read package target; do \
		echo "$$package $$target"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $(TESTFLAGS) $$package </dev/null || exit; \
	done

# The tests that depend on a library's version have one of these in their names.
MATRIX = EveryNCCL|EveryROCm|EveryPython
test-matrix: export GTRACE_TEST_NCCL ?= all
test-matrix: export GTRACE_TEST_ROCM ?= all
test-matrix: export GTRACE_TEST_PYTHON ?= all
test-matrix:
	$(GO_TEST) -run '$(MATRIX)' $$(grep -rlE --include='*_test.go' '^func Test.*($(MATRIX))' . | xargs -n 1 dirname | sort -u)

# The tests that need the 8 GB of PyTorch have PyTorch in their names.
PYTORCH_PACKAGES ?= ./internal/testbed/pytorch ./internal/testbed/gputest ./internal/e2e
test-pytorch:
	GTRACE_TEST_PYTORCH=1 $(GO_TEST) -run PyTorch $(PYTORCH_PACKAGES)

bench: build
	go run ./internal/testbed/bench -gtrace $(BINARY) $(BENCHFLAGS)

soak: build
	go run ./internal/testbed/soak -gtrace $(BINARY) $(SOAKFLAGS)

# It needs only the binary and PyTorch, so it builds nothing that is there.
gpu-test:
	@test -x $(BINARY) || $(MAKE) build
	$(or $(PYTHON),python3) -B testdata/gpu/main.py --gtrace $(BINARY) $(GPUFLAGS)

# The other platforms have the flags of a build, so that they are compiled once for both.
lint:
	go vet ./...
	CGO_ENABLED=0 GOARCH=arm64 go vet -trimpath ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go vet -trimpath ./cmd/... ./decode/... ./export/...
	$(TOOL) golangci-lint run ./...
	git ls-files -z '*.c' '*.cc' '*.h' '*.hip' | xargs -0 $(TOOL) clang-format-19 --dry-run --Werror
	git ls-files -z '*.py' | xargs -0 $(TOOL) ruff check --no-cache
	git ls-files -z '*.py' | xargs -0 $(TOOL) ruff format --no-cache --diff
	go mod tidy -diff

generate:
	$(TOOL) clang-19 --version >/dev/null
	go generate ./...

check-generated: generate
	git diff --exit-code --stat -- '*_bpfel.go' '*_bpfel.o' 'internal/agentlib/*.so'

clean:
	rm -rf $(BINARY) demo dist
