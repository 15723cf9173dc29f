// train DIR RANKS starts a job; train DIR rank N is one of its ranks. The test bed writes each
// rank's settings to DIR/rankN.env.
#include "../../sim/common/process.h"
#include "launcher.h"
#include "rank.h"

int main(int count, char **arguments) {
  if (count == 4 && arguments[2] == std::string("rank"))
    run_rank(arguments[1], atoi(arguments[3]));
  if (count != 3)
    die("usage: train DIR RANKS");
  run_launcher(arguments[0], arguments[1], atoi(arguments[2]));
}
