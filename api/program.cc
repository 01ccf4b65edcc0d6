#include "api/program.h"

#include <cstdlib>
#include <string_view>

#include "rpc/credentials.h"
#include "rpc/worker/worker_main.h"

namespace hone::api {

void StartProgram(int argc, char** argv) {
  rpc::SkipOpenSslCleanup();
  if (argc == 2 && std::string_view(argv[1]) == rpc::kWorkerArgument) std::exit(rpc::RunWorker());
}

}  // namespace hone::api
