#include "launcher.h"

#include "gate.h"

#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>

namespace {

pid_t start_rank(const char *program, const std::string &dir, int rank) {
  pid_t launcher = getpid();
  pid_t child = fork();
  if (child < 0)
    die("cannot fork");
  if (child > 0)
    return child;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher)
    _exit(1);
  std::string number = std::to_string(rank);
  std::ifstream settings(dir + "/rank" + number + ".env");
  for (std::string line; getline(settings, line);) {
    size_t equals = line.find('=');
    setenv(line.substr(0, equals).c_str(), line.substr(equals + 1).c_str(), true);
  }
  if (std::string host = text_setting("JOB_HOSTNAME"); !host.empty())
    if (unshare(CLONE_NEWUTS) != 0 || sethostname(host.data(), host.size()) != 0)
      die("cannot take a host name, which needs root");
  if (std::string python = text_setting("JOB_INTERPRETER"); !python.empty())
    execl(python.c_str(), python.c_str(), text_setting("JOB_SCRIPT").c_str(), dir.c_str(), "rank",
          number.c_str(), nullptr);
  else
    execl(program, program, dir.c_str(), "rank", number.c_str(), nullptr);
  die("cannot run rank " + number);
}

void obey_commands(Gate &gate) {
  for (std::string command; getline(std::cin, command);) {
    if (command == "go")
      gate.open();
    else if (command == "stop")
      gate.stop();
    else if (command == "quit")
      gate.quit();
    else
      die("unknown command: " + command);
  }
  die("standard input closed");
}

} // namespace

void run_launcher(const char *program, const std::string &dir, int ranks) {
  Gate &gate = Gate::in(dir);
  std::map<pid_t, int> rank_of;
  for (int rank = 0; rank < ranks; rank++)
    rank_of[start_rank(program, dir, rank)] = rank;
  std::thread(obey_commands, std::ref(gate)).detach();

  int status;
  for (pid_t child; (child = wait(&status)) > 0;) {
    if (status == 0 || !rank_of.contains(child) || number_setting("JOB_OUTLIVE_RANKS"))
      continue;
    std::string rank = "rank " + std::to_string(rank_of[child]);
    if (WIFSIGNALED(status))
      die(rank + " was killed by signal " + std::to_string(WTERMSIG(status)));
    die(rank + " failed");
  }
  _exit(0);
}
