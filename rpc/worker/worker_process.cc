#include "rpc/worker/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "host/this_machine.h"
#include "rpc/worker/channel.h"
#include "rpc/worker/trial.pb.h"
#include "rpc/worker/worker_main.h"
#include "support/sanitizers.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

// A new process sheds whatever earlier candidates leaked or damaged.
constexpr int kRequestsPerProcess = 500;
constexpr double kStartSeconds = 30;

absl::StatusOr<pid_t> Spawn(std::vector<std::string> command, const Descriptor& socket) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // Duplicating a descriptor onto itself would leave it marked to close.
  const Descriptor copy(fcntl(socket.number(), F_DUPFD_CLOEXEC, kWorkerDescriptor + 1));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, copy.number(), kWorkerDescriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  // In a process group of its own, the terminal's signals do not reach it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t process = 0;
  const int error =
      posix_spawn(&process, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::UnknownError(std::strerror(error));
  return process;
}

}  // namespace

WorkerProcess::WorkerProcess(std::vector<std::string> command, int64_t memory_bytes)
    : command_(std::move(command)), memory_bytes_(memory_bytes) {}

WorkerProcess::~WorkerProcess() { Stop(); }

absl::Status WorkerProcess::Start() {
  if (command_.empty()) return absl::UnknownError("its command is empty");
  {
    std::array<int, 2> ends = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return absl::ErrnoToStatus(errno, "socketpair");
    }
    socket_ = Descriptor(ends[0]);
    HONE_ASSIGN_OR_RETURN(process_, Spawn(command_, Descriptor(ends[1])));
  }
  requests_ = 0;
  if (memory_bytes_ > 0 && !kHasShadowMemory) {
    // Unlike the address space, this counts only what the process can write to.
    const rlimit limit = {static_cast<rlim_t>(memory_bytes_), static_cast<rlim_t>(memory_bytes_)};
    prlimit(process_, RLIMIT_DATA, &limit, nullptr);
  }
  HONE_ASSIGN_OR_RETURN(const std::string greeting, Exchange(std::nullopt, kStartSeconds));
  if (greeting == kWorkerGreeting) return absl::OkStatus();
  Stop();
  return absl::UnknownError(absl::StrCat("it does not speak ", kWorkerGreeting));
}

std::string WorkerProcess::Stop() {
  if (process_ == 0) return "";
  kill(process_, SIGKILL);
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  socket_ = Descriptor();
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : absl::StrCat("exit status ", WEXITSTATUS(status));
}

// An idle worker says nothing, so anything to read is the end of the stream.
bool WorkerProcess::IsAlive() const {
  pollfd ready = {socket_.number(), POLLIN, 0};
  return process_ != 0 && poll(&ready, 1, 0) <= 0;
}

absl::StatusOr<std::string> WorkerProcess::Exchange(std::optional<std::string_view> message,
                                                    double timeout_seconds,
                                                    std::span<const Descriptor> files) {
  double waited = 0;
  auto last = std::chrono::steady_clock::now();
  const auto patience = [&] {
    if (IsCancelled()) return absl::CancelledError("tuning has ended");
    // A long gap is a pause of the whole machine, which is no fault of the code that it runs.
    const auto now = std::chrono::steady_clock::now();
    waited += std::min(std::chrono::duration<double>(now - std::exchange(last, now)).count(), 0.5);
    if (waited < timeout_seconds) return absl::OkStatus();
    return absl::DeadlineExceededError(absl::StrCat("no answer in ", timeout_seconds, " s"));
  };
  const absl::Status sent =
      message ? SendMessage(socket_.number(), *message, patience, files) : absl::OkStatus();
  absl::StatusOr<std::string> reply = sent.ok() ? ReceiveMessage(socket_.number(), patience) : sent;
  if (reply.ok()) return reply;
  const std::string end = Stop();
  if (!absl::IsAborted(reply.status())) return reply;
  return absl::AbortedError(absl::StrCat("the worker died: ", end));
}

absl::StatusOr<trial::Response> WorkerProcess::Call(const trial::Request& request,
                                                    double timeout_seconds,
                                                    std::span<const Descriptor> files) {
  if (!IsAlive() || ++requests_ > kRequestsPerProcess) Stop();
  if (process_ == 0) {
    absl::Status started = Start();
    if (absl::IsCancelled(started)) return started;
    // Another code, so that no candidate is blamed.
    if (!started.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot start the measuring process: ", started.message()));
    }
    open_gpu_.clear();
  }
  if (request.has_gpu()) HONE_RETURN_IF_ERROR(OpenGpu(request.gpu()));
  return Ask(request, timeout_seconds, files);
}

// A driver may take many seconds to start, which is no part of any trial's time.
absl::Status WorkerProcess::OpenGpu(const trial::GpuCode& gpu) {
  constexpr double kTimeoutSeconds = 300;
  std::string name = gpu.SerializeAsString();
  if (name == open_gpu_) return absl::OkStatus();
  trial::Request request;
  *request.mutable_gpu() = gpu;
  absl::Status status = Ask(request, kTimeoutSeconds, {}).status();
  if (status.ok()) open_gpu_ = std::move(name);
  if (status.ok() || absl::IsCancelled(status)) return status;
  return absl::FailedPreconditionError(absl::StrCat("cannot open the GPU: ", status.message()));
}

absl::StatusOr<trial::Response> WorkerProcess::Ask(const trial::Request& request,
                                                   double timeout_seconds,
                                                   std::span<const Descriptor> files) {
  HONE_ASSIGN_OR_RETURN(const std::string reply,
                        Exchange(request.SerializeAsString(), timeout_seconds, files));
  trial::Response response;
  if (!response.ParseFromString(reply)) {
    Stop();
    return absl::AbortedError("the worker's answer is malformed");
  }
  // A GPU's fault does not end the process, but only a new one can use the device again.
  if (response.code() == static_cast<int>(absl::StatusCode::kAborted)) Stop();
  HONE_RETURN_IF_ERROR(
      absl::Status(static_cast<absl::StatusCode>(response.code()), response.message()));
  return response;
}

std::vector<std::string> OwnWorkerCommand() {
  // The link outlives an upgrade of the file, but QEMU garbles the arguments when it follows it.
  const std::filesystem::path link = "/proc/self/exe";
  const bool is_emulated = host::DescribeThisMachine().is_emulated;
  return {is_emulated ? std::filesystem::read_symlink(link) : link, kWorkerArgument};
}

}  // namespace hone::rpc
