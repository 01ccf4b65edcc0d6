// hone-agent: `hone serve` without the compiler.
#include <string_view>

#include "rpc/agent/agent_main.h"
#include "rpc/credentials.h"
#include "rpc/worker/worker_main.h"

int main(int argc, char** argv) {
  hone::rpc::SkipOpenSslCleanup();
  if (argc == 2 && std::string_view(argv[1]) == hone::rpc::kWorkerArgument)
    return hone::rpc::RunWorker();
  return hone::rpc::RunAgent("hone-agent", {argv + 1, argv + argc},
                             hone::host::DescribeThisMachine());
}
