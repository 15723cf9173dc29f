// The jobs load every GPU library with dlopen, so that a test can choose which and when.
#pragma once

#include "../../sim/common/control.h"

#include <cuda_runtime_api.h>
#include <string>

enum class Library { driver, runtime, nvtx, nccl };

// Loads the library on first use. Returns null if it lacks the symbol.
void *find_symbol(Library library, const std::string &name);
void *require_symbol(Library library, const std::string &name);

const SimulatorControl &simulator();

template <class Function> struct Api {
  Api(Library library, std::string name)
      : library(library), name(std::move(name)),
        function(reinterpret_cast<Function *>(require_symbol(library, this->name))) {}

  // The twin for which stream 0 is the calling thread's own, if `wanted`.
  Api per_thread(bool wanted = true) const {
    if (!wanted)
      return *this;
    return {library, name + (find_symbol(library, name + "_ptsz") ? "_ptsz" : "_ptds")};
  }

  Library library;
  std::string name;
  Function *function;
};

// The name is the exported one, with its version suffix.
#define DRIVER(name) Api<decltype(name)>(Library::driver, #name)
#define RUNTIME(name) Api<decltype(name)>(Library::runtime, #name)
#define NCCL(name) Api<decltype(name)>(Library::nccl, #name)
