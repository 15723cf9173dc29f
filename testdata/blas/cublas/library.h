// NVIDIA's own libraries, of any release. With no GPU there is no handle, so every product fails.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>

// The job is linked to no release, and finds each function when it first calls it.
#define EXISTS(name) dlsym(RTLD_DEFAULT, #name)

inline cublasOperation_t operation(int number) { return static_cast<cublasOperation_t>(number); }

void plain_products();
void grouped_products();
void describe_early();
void described_products();
