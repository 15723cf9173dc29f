// How the CUPTI stand-in follows the driver. Like NVIDIA's, it gets in through cuGetExportTable.
#pragma once

#include <cstdint>
#include <cuda.h>
#include <vector_types.h>

// A call to one of the driver's entries that take a stream.
struct ApiCall {
  uint32_t callback_id;
  const char *name;
  uint32_t correlation = 0;
  CUcontext context = nullptr;
  int device = 0;
  CUresult result = CUDA_SUCCESS;
  uint64_t tool_data = 0;
};

// What a piece of device work is.
struct Activity {
  enum class Kind { kernel, copy, memset };

  static constexpr int host = -1;

  Kind kind;
  const char *name = nullptr; // lives as long as the process
  dim3 grid = {}, block = {};
  uint64_t bytes = 0;
  int from = host, to = host; // devices
  uint32_t value = 0;
};

// One run of it.
struct Placement {
  int device;
  uint32_t stream;
  uint32_t correlation; // 0 if no tool saw the call
  uint64_t graph_node;  // the graph's id is in the upper half; 0 outside a graph
};

struct Tool {
  void (*entered)(ApiCall &);
  void (*leaving)(ApiCall &);
  // Runs inside the call. A result other than null comes back to `finished`, on the stream's
  // thread.
  void *(*submitted)(const Activity &, const Placement &);
  void (*finished)(void *ticket, int64_t start_ns, int64_t end_ns);
};

struct ToolTable {
  void (*attach)(const Tool *);
};

constexpr CUuuid tool_table_id{"gtrace-sim-tool"};
