// A graph is its nodes in the order in which they were added. A node can depend only on earlier
// ones, so running them one after another satisfies every edge, and edges are not kept.
#pragma once

#include "stream.h"

#include <atomic>
#include <list>
#include <vector>

struct Graph {
  CUgraphNode add(Submission submission) {
    std::lock_guard lock(mutex);
    return reinterpret_cast<CUgraphNode>(&nodes.emplace_back(std::move(submission)));
  }

  bool runs_before(const void *first, const void *second) {
    std::lock_guard lock(mutex);
    for (const Submission &node : nodes)
      if (&node == first || &node == second)
        return &node != second;
    return false;
  }

  cuuint64_t id = 0;
  CUgraph handle = nullptr;
  std::atomic<bool> capturing = true;
  std::mutex mutex;
  std::list<Submission> nodes;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct CUgraph_st {
  std::shared_ptr<Graph> graph;
};
