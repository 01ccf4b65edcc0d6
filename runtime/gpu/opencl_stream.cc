// An OpenCL queue. Each launch has a kernel object of its own, which keeps its arguments.
#include "runtime/gpu/opencl_stream.h"

#include <algorithm>
#include <utility>

#include "runtime/gpu/heap.h"

namespace hone::runtime {
namespace {

constexpr unsigned kKernelWorkGroupSize = 0x11b0;
constexpr uint64_t kEnableProfiling = 2;
constexpr unsigned kCommandStart = 0x1282;
constexpr unsigned kCommandEnd = 0x1283;

class OpenClStream final : public GpuStream {
 public:
  OpenClStream(const OpenClApi& api, void* context, void* device)
      : api_(api), context_(context), device_(device) {}

  HoneStatus Open(HoneError* error) {
    int result = 0;
    queue_ = api_.create_queue(context_, device_, kEnableProfiling, &result);
    return OpenClApi::Check(result, "make a queue", error);
  }

  HoneStatus Record(std::span<const GpuLaunch> launches, HoneError* error) override {
    if (commands_.size() != launches.size()) {
      ReleaseKernels();
      HONE_TRY(commands_.Reset(launches.size(), error));
    }
    for (size_t i = 0; const GpuLaunch& launch : launches) {
      int result = 0;
      Command& command = commands_[i++];
      if (command.kernel == nullptr || command.module != launch.module ||
          command.name != launch.function) {
        if (command.kernel != nullptr) api_.release_kernel(command.kernel);
        command = {api_.create_kernel(launch.module, launch.function, &result), launch.module,
                   launch.function};
      }
      command.threads = static_cast<size_t>(launch.blocks * launch.threads);
      command.in_block = static_cast<size_t>(launch.threads);
      unsigned index = 0;

      for (const DeviceAddress& argument : launch.arguments) {
        if (result == 0)
          result = api_.set_argument(command.kernel, index++, sizeof(void*), &argument.buffer);
        if (result == 0)
          result = api_.set_argument(command.kernel, index++, sizeof(size_t), &argument.offset);
      }
      for (const int64_t& symbol : launch.symbols) {
        if (result == 0)
          result = api_.set_argument(command.kernel, index++, sizeof symbol, &symbol);
      }
      // A kernel that needs many registers may have a lower limit than its device.
      size_t most = 0;
      if (result == 0)
        result = api_.kernel_limit(command.kernel, device_, kKernelWorkGroupSize, sizeof most,
                                   &most, nullptr);
      HONE_TRY(OpenClApi::Check(result, "prepare a kernel", error));
      if (command.in_block > most) {
        return Fail(error, HONE_UNSUPPORTED_GPU,
                    "%s has %zu threads in a work-group, and this device allows it %zu; tune the "
                    "model on this device",
                    launch.function, command.in_block, most);
      }
    }
    return HONE_OK;
  }

  HoneStatus Replay(HoneError* error) override { return Enqueue(/*timed=*/false, error); }

  HoneStatus Time(int64_t& nanoseconds, HoneError* error) override {
    HONE_TRY(RunTimed(error));
    const auto first =
        std::ranges::find_if(commands_, [](const Command& c) { return c.threads > 0; });
    nanoseconds = first == commands_.end()
                      ? 0
                      : std::ranges::max(commands_, {}, &Command::end).end - first->start;
    return HONE_OK;
  }

  HoneStatus Profile(int64_t* nanoseconds, HoneError* error) override {
    HONE_TRY(RunTimed(error));
    for (const Command& command : commands_) *nanoseconds++ = command.end - command.start;
    return HONE_OK;
  }

  HoneStatus Upload(DeviceAddress to, const void* data, size_t bytes, HoneError* error) override {
    return OpenClApi::Check(
        bytes == 0 ? 0
                   : api_.upload(queue_, to.buffer, 0, to.offset, bytes, data, 0, nullptr, nullptr),
        "copy to the device", error);
  }

  HoneStatus Download(void* data, DeviceAddress from, size_t bytes, HoneError* error) override {
    return OpenClApi::Check(bytes == 0 ? 0
                                       : api_.download(queue_, from.buffer, 1, from.offset, bytes,
                                                       data, 0, nullptr, nullptr),
                            "copy from the device", error);
  }

  HoneStatus Wait(HoneError* error) override {
    return OpenClApi::Check(api_.finish(queue_), "finish its work", error);
  }

  void Release() override {
    ReleaseKernels();
    if (queue_ != nullptr) api_.release_queue(queue_);
    Delete(this);
  }

 private:
  struct Command {
    void* kernel = nullptr;
    void* module = nullptr;
    const char* name = nullptr;
    size_t threads = 0;
    size_t in_block = 0;
    void* event = nullptr;
    int64_t start = 0;
    int64_t end = 0;
  };

  HoneStatus Enqueue(bool timed, HoneError* error) {
    for (Command& command : commands_) {
      command.start = command.end = 0;
      if (command.threads == 0) continue;
      HONE_TRY(OpenClApi::Check(
          api_.launch(queue_, command.kernel, 1, nullptr, &command.threads, &command.in_block, 0,
                      nullptr, timed ? &command.event : nullptr),
          "launch a kernel", error));
    }
    return HONE_OK;
  }

  HoneStatus RunTimed(HoneError* error) {
    HoneStatus status = Enqueue(/*timed=*/true, error);
    if (status == HONE_OK) status = Wait(error);
    for (Command& command : commands_) {
      if (command.event == nullptr) continue;
      int result =
          api_.event_time(command.event, kCommandStart, sizeof(int64_t), &command.start, nullptr);
      if (result == 0)
        result =
            api_.event_time(command.event, kCommandEnd, sizeof(int64_t), &command.end, nullptr);
      if (status == HONE_OK) status = OpenClApi::Check(result, "read its clock", error);
      api_.release_event(std::exchange(command.event, nullptr));
    }
    return status;
  }

  void ReleaseKernels() {
    for (Command& command : commands_) {
      if (command.kernel != nullptr) api_.release_kernel(std::exchange(command.kernel, nullptr));
    }
  }

  const OpenClApi& api_;
  void* context_;
  void* device_;
  void* queue_ = nullptr;
  HeapArray<Command> commands_;
};

}  // namespace

HoneStatus OpenOpenClStream(const OpenClApi& api, void* context, void* device, GpuStream*& stream,
                            HoneError* error) {
  return MakeAndOpen<OpenClStream>(stream, error, api, context, device);
}

}  // namespace hone::runtime
