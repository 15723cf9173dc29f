// Calls each function for a product in the libcublas that its argument names.
#include "library.h"
#include "rocm/common/gate.h"

int main(int, char **arguments) {
  if (!dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL))
    return puts(dlerror()), 1;
  describe_early();
  gate_ready();
  plain_products();
  grouped_products();
  described_products();
  gate_done();
}
