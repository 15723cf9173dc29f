// Kernels from code objects that the job loads itself, before the gate and after it.
#include "../common/modules.h"
#include "calls.h"

#include <cstring>
#include <fstream>
#include <vector>

namespace {

class Module {
public:
  enum Source { from_file, from_memory_since_wiped };

  Module(const std::string &name, Source source) : name_(name) {
    std::string path = module_path(name);
    if (source == from_file) {
      CALL("module_load", hipModuleLoad, &module_, path.c_str()).add("name", name).log();
      find_functions();
      return;
    }
    std::ifstream file(path, std::ios::binary);
    std::vector<char> image(std::istreambuf_iterator<char>(file), {});
    CALL("module_load", hipModuleLoadData, &module_, image.data()).add("name", name).log();
    find_functions();
    explicit_bzero(image.data(), image.size());
  }

  ~Module() { CALL("module_unload", hipModuleUnload, module_).add("name", name_).log(); }

  void run(hipStream_t stream) {
    Work work = work_of(200);
    float *data = nullptr;
    void *arguments[] = {&work, &data};
    for (auto &[symbol, function] : functions_) {
      Record record = CALL("kernel", hipModuleLaunchKernel, function, 4, 2, 1, 128, 1, 1, 512,
                           stream, arguments, nullptr);
      record.add("symbol", symbol).add("name", symbol).address("stream", stream);
      record.add("grid", 4, 2, 1).add("block", 128, 1, 1).log();
    }
    wait_for(stream);
  }

private:
  void find_functions() {
    for (std::string symbol : {name_ + "_gemm", name_ + "_softmax"})
      CHECK(hipModuleGetFunction, &functions_[symbol], module_, symbol.c_str());
  }

  std::string name_;
  hipModule_t module_;
  std::map<std::string, hipFunction_t> functions_;
};

class Modules : public Workload {
  void step(bool warming_up) override {
    filed_.run(stream_);
    wiped_.run(stream_);
    if (warming_up)
      return;
    // Each is unloaded at once, and the next takes its address.
    Module("late1", Module::from_file).run(stream_);
    Module("late2", Module::from_memory_since_wiped).run(stream_);
  }

  hipStream_t stream_ = create_stream();
  Module filed_{"filed", Module::from_file}, wiped_{"wiped", Module::from_memory_since_wiped};
};

WORKLOAD("modules", Modules);

} // namespace
