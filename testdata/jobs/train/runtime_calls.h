// Logged calls into the CUDA runtime.
#pragma once

#include "call_log.h"

#include <functional>

Fields on_stream(const char *kind_name, cudaStream_t stream);
Fields copying(const char *direction, size_t bytes, cudaStream_t stream);
Fields allocating(const char *kind_name, const char *memory, size_t bytes);

cudaStream_t create_stream();
void synchronize(cudaStream_t stream);

cudaEvent_t create_event();
void destroy_event(cudaEvent_t event);
void record(cudaEvent_t event, cudaStream_t stream);
void make_wait(cudaStream_t stream, cudaEvent_t event);
bool has_happened(cudaEvent_t event);

void *allocate_device(size_t bytes);
void free_device(void *address, size_t bytes);
void *allocate_pinned(size_t bytes);
void copy_async(void *to, const void *from, size_t bytes, cudaMemcpyKind direction,
                cudaStream_t stream);
void clear_async(void *address, size_t bytes, cudaStream_t stream);

cudaGraphExec_t capture_graph(cudaStream_t stream, const std::function<void()> &submit_work);
void launch_graph(cudaGraphExec_t graph, cudaStream_t stream, bool per_thread = false);
void destroy_graph(cudaGraphExec_t graph);
