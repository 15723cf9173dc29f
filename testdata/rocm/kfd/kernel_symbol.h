#pragma once

#include <cstdint>
#include <string>

// Returns a kernel's symbol without its ".kd", or nothing if it is in no code object.
std::string kernel_symbol(uint64_t kernel_object);
