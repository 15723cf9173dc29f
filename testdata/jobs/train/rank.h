#pragma once

#include <string>

// Warms up, says "ready", waits at the gate, runs the steps, says "done", and waits for quit.
[[noreturn]] void run_rank(const std::string &dir, int rank);
