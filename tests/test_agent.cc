#include "tests/test_agent.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "support/descriptor.h"

namespace hone {

TestAgent::TestAgent(std::vector<std::string> command, int port) {
  command.insert(command.end(), {"--listen", absl::StrCat("127.0.0.1:", port)});
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::array<int, 2> ends = {};
  CHECK_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const Descriptor output(ends[0]);
  process_ = fork();
  CHECK_GE(process_, 0);
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // However the test ends.
    dup2(ends[1], STDOUT_FILENO);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  close(ends[1]);
  std::string line;
  for (char c = 0; read(output.number(), &c, 1) == 1 && c != '\n';) line += c;
  port_ = static_cast<int>(std::strtol(line.c_str() + line.rfind(':') + 1, nullptr, 10));
  CHECK_GT(port_, 0) << command[0] << " did not start: " << line;
}

std::string TestAgent::url() const { return absl::StrCat("grpc://127.0.0.1:", port_); }

void TestAgent::Signal(int signal) const {
  if (process_ > 0) kill(process_, signal);
}

void TestAgent::Kill() {
  Signal(SIGKILL);
  if (process_ > 0) waitpid(process_, nullptr, 0);
  process_ = 0;
}

}  // namespace hone
