#pragma once

#include <string>

// Starts the ranks and obeys the lines go, stop and quit on standard input. It ends when all ranks
// have, when one fails, or when standard input closes; the ranks die with it.
[[noreturn]] void run_launcher(const char *program, const std::string &dir, int ranks);
