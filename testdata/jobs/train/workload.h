#pragma once

#include <memory>

// A workload sets itself up when it is made, and frees what it holds when it is destroyed.
class Workload {
public:
  virtual ~Workload() = default;

  // Runs once, at the start of the first step after the gate.
  virtual void after_gate() {}

  // Returns when the step's device work is over.
  virtual void step() = 0;

  // Returns when no thread will make another call before the next step.
  virtual void go_quiet() {}
};

std::unique_ptr<Workload> make_training_workload();
std::unique_ptr<Workload> make_coverage_workload();
std::unique_ptr<Workload> make_cuda_workload();
