// A CUDA stream, which replays its launches as one graph.
#include "runtime/gpu/cuda_stream.h"

#include <utility>

#include "runtime/gpu/heap.h"

namespace hone::runtime {
namespace {

class CudaStream final : public GpuStream {
 public:
  CudaStream(const CudaApi& api, void* context) : api_(api), context_(context) {}

  // With no flags it waits for the default stream, where frameworks write their tensors.
  HoneStatus Open(HoneError* error) {
    const CudaScope scope(api_, context_);
    return api_.Check(api_.create_stream(&stream_, 0), "make a stream", error);
  }

  HoneStatus Record(std::span<const GpuLaunch> launches, HoneError* error) override {
    const CudaScope scope(api_, context_);
    DestroyInstance();
    HONE_TRY(Describe(launches, error));
    void* graph = nullptr;
    int result = api_.create_graph(&graph, 0);
    void* last = nullptr;
    for (const CudaKernelNode& node : nodes_) {
      void* const before = last;
      const bool is_first = before == nullptr;
      if (result == 0)
        result = api_.add_node(&last, graph, is_first ? nullptr : &before, is_first ? 0 : 1, &node);
    }
    if (result == 0) result = api_.instantiate(&instance_, graph, 0);
    if (graph != nullptr) api_.destroy_graph(graph);
    return api_.Check(result, "make a graph", error);
  }

  HoneStatus Replay(HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(api_.launch_graph(instance_, stream_), "launch the graph", error);
  }

  HoneStatus Time(int64_t& nanoseconds, HoneError* error) override {
    return TimeEach(1, [&](size_t) { return Replay(error); }, &nanoseconds, error);
  }

  HoneStatus Profile(int64_t* nanoseconds, HoneError* error) override {
    const auto launch = [&](size_t i) {
      const CudaKernelNode& node = nodes_[i];
      return api_.Check(api_.launch(node.function, node.grid[0], 1, 1, node.block[0], 1, 1, 0,
                                    stream_, node.parameters, nullptr),
                        "launch a kernel", error);
    };
    return TimeEach(nodes_.size(), launch, nanoseconds, error);
  }

  HoneStatus Upload(void* buffer, const void* data, size_t bytes, HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(bytes == 0 ? 0 : api_.upload(buffer, data, bytes, stream_),
                      "copy to the device", error);
  }

  HoneStatus Download(void* data, void* buffer, size_t bytes, HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(bytes == 0 ? 0 : api_.download(data, buffer, bytes, stream_),
                      "copy from the device", error);
  }

  HoneStatus Wait(HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(api_.synchronize(stream_), "finish its work", error);
  }

  void Release() override {
    {
      const CudaScope scope(api_, context_);
      DestroyInstance();
      DestroyEvents();
      if (stream_ != nullptr) api_.destroy_stream(stream_);
    }
    Delete(this);
  }

 private:
  HoneStatus Describe(std::span<const GpuLaunch> launches, HoneError* error) {
    size_t count = 0;
    for (const GpuLaunch& launch : launches) count += launch.arguments.size();
    HONE_TRY(nodes_.Reset(launches.size(), error));
    HONE_TRY(addresses_.Reset(count, error));
    HONE_TRY(parameters_.Reset(count, error));
    size_t next = 0;
    for (size_t i = 0; const GpuLaunch& launch : launches) {
      CudaKernelNode& node = nodes_[i++] = {.grid = {static_cast<unsigned>(launch.blocks), 1, 1},
                                            .block = {static_cast<unsigned>(launch.threads), 1, 1},
                                            .parameters = parameters_.data() + next};
      for (const DeviceAddress& argument : launch.arguments) {
        addresses_[next] = reinterpret_cast<uintptr_t>(argument.buffer) + argument.offset;
        parameters_[next] = &addresses_[next];
        ++next;
      }
      HONE_TRY(api_.Check(api_.get_function(&node.function, launch.module, launch.function),
                          "find a kernel", error));
    }
    return HONE_OK;
  }

  template <typename Start>
  HoneStatus TimeEach(size_t count, Start start, int64_t* nanoseconds, HoneError* error) {
    const CudaScope scope(api_, context_);
    if (events_.size() <= count) {
      DestroyEvents();
      HONE_TRY(events_.Reset(count + 1, error));
    }
    for (void*& event : events_) {
      if (event == nullptr)
        HONE_TRY(api_.Check(api_.create_event(&event, 0), "make an event", error));
    }
    for (size_t i = 0; i <= count; ++i) {
      HONE_TRY(api_.Check(api_.record_event(events_[i], stream_), "record an event", error));
      if (i < count) HONE_TRY(start(i));
    }
    HONE_TRY(Wait(error));
    for (size_t i = 0; i < count; ++i) {
      float milliseconds = 0;
      HONE_TRY(api_.Check(api_.elapsed(&milliseconds, events_[i], events_[i + 1]), "read its clock",
                          error));
      nanoseconds[i] = static_cast<int64_t>(1e6 * milliseconds);
    }
    return HONE_OK;
  }

  void DestroyInstance() {
    if (instance_ != nullptr) api_.destroy_instance(std::exchange(instance_, nullptr));
  }

  void DestroyEvents() {
    for (void*& event : events_) {
      if (event != nullptr) api_.destroy_event(std::exchange(event, nullptr));
    }
  }

  const CudaApi& api_;
  void* context_;
  void* stream_ = nullptr;
  void* instance_ = nullptr;
  HeapArray<CudaKernelNode> nodes_;
  HeapArray<uint64_t> addresses_;
  HeapArray<void*> parameters_;  // Point at `addresses_`.
  HeapArray<void*> events_;
};

}  // namespace

HoneStatus OpenCudaStream(const CudaApi& api, void* context, GpuStream*& stream, HoneError* error) {
  return MakeAndOpen<CudaStream>(stream, error, api, context);
}

}  // namespace hone::runtime
