// A real agent on loopback, for tests.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace hone {

class TestAgent {
 public:
  // `command` starts an agent. Returns once it listens, on a free port unless `port` names one.
  explicit TestAgent(std::vector<std::string> command, int port = 0);
  TestAgent(const TestAgent&) = delete;
  TestAgent& operator=(const TestAgent&) = delete;
  ~TestAgent() { Kill(); }

  int port() const { return port_; }
  std::string url() const;

  void Signal(int signal) const;
  void Kill();

 private:
  pid_t process_ = 0;
  int port_ = 0;
};

}  // namespace hone
