#include "rpc/worker/worker_main.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "rpc/worker/channel.h"
#include "rpc/worker/trial.pb.h"
#include "rpc/worker/trial_server.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

absl::Status Serve() {
  const auto forever = [] { return absl::OkStatus(); };
  HONE_RETURN_IF_ERROR(SendMessage(kWorkerDescriptor, kWorkerGreeting, forever));
  TrialServer server;
  while (true) {
    std::vector<Descriptor> files;
    HONE_ASSIGN_OR_RETURN(const std::string message,
                          ReceiveMessage(kWorkerDescriptor, forever, &files));
    trial::Request request;
    if (!request.ParseFromString(message)) return InvalidError("the request is malformed");
    trial::Response response = server.Handle(request, files);
    if (response.ByteSizeLong() > kMaxMessageBytes) {
      response.Clear();
      response.set_code(static_cast<int>(absl::StatusCode::kResourceExhausted));
      response.set_message("the outputs are too large to check");
    }
    HONE_RETURN_IF_ERROR(SendMessage(kWorkerDescriptor, response.SerializeAsString(), forever));
  }
}

}  // namespace

int RunWorker() {
  struct stat channel = {};
  if (fstat(kWorkerDescriptor, &channel) != 0 || !S_ISSOCK(channel.st_mode)) {
    std::fputs("hone: only the tuner starts a worker; run `hone tune` instead\n", stderr);
    return 2;
  }
  // Before the greeting, which the tuner waits for: no kernel can hang here and outlive it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_IGN);
  const rlimit no_core_files = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  return absl::IsAborted(Serve()) ? 0 : 1;
}

}  // namespace hone::rpc
