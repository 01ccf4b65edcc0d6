// A CUDA stream, which replays its launches as one graph.
#include "runtime/gpu/cuda_stream.h"

#include <algorithm>
#include <utility>

#include "runtime/gpu/heap.h"

namespace hone::runtime {
namespace {

void* PointerTo(DeviceAddress address) {
  return static_cast<std::byte*>(address.buffer) + address.offset;
}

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
    const auto is_same = [](const GpuLaunch& launch, const Node& node) {
      return launch.module == node.module && launch.function == node.name;
    };
    const bool is_new = instance_ == nullptr || !std::ranges::equal(launches, nodes_, is_same);
    HoneStatus status = is_new ? Build(launches, error) : HONE_OK;
    for (size_t i = 0; status == HONE_OK && i < launches.size(); ++i)
      status = Update(launches[i], nodes_[i], error);
    if (status != HONE_OK) DestroyGraph();
    return status;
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
      if (!nodes_[i].is_enabled) return HONE_OK;
      const CudaKernelNode& node = nodes_[i].kernel;
      return api_.Check(api_.launch(node.function, node.grid[0], 1, 1, node.block[0], 1, 1,
                                    node.dynamic_shared_bytes, stream_, node.parameters, nullptr),
                        "launch a kernel", error);
    };
    return TimeEach(nodes_.size(), launch, nanoseconds, error);
  }

  HoneStatus Upload(DeviceAddress to, const void* data, size_t bytes, HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(bytes == 0 ? 0 : api_.upload(PointerTo(to), data, bytes, stream_),
                      "copy to the device", error);
  }

  HoneStatus Download(void* data, DeviceAddress from, size_t bytes, HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(bytes == 0 ? 0 : api_.download(data, PointerTo(from), bytes, stream_),
                      "copy from the device", error);
  }

  HoneStatus Wait(HoneError* error) override {
    const CudaScope scope(api_, context_);
    return api_.Check(api_.synchronize(stream_), "finish its work", error);
  }

  void Release() override {
    {
      const CudaScope scope(api_, context_);
      DestroyGraph();
      DestroyEvents();
      if (stream_ != nullptr) api_.destroy_stream(stream_);
    }
    Delete(this);
  }

 private:
  struct Node {
    CudaKernelNode kernel;
    void* module;
    const char* name;
    void* handle;
    bool is_enabled;
  };

  // Gives whether anything has changed. A grid cannot be empty, so such a node is disabled.
  static bool Describe(const GpuLaunch& launch, CudaKernelNode& kernel) {
    const auto blocks = static_cast<unsigned>(std::max<int64_t>(launch.blocks, 1));
    bool has_changed = std::exchange(kernel.grid[0], blocks) != blocks;
    void** parameter = kernel.parameters;
    const auto set = [&](uint64_t value) {
      has_changed |= std::exchange(*static_cast<uint64_t*>(*parameter++), value) != value;
    };
    for (const DeviceAddress& argument : launch.arguments)
      set(reinterpret_cast<uintptr_t>(PointerTo(argument)));
    for (const int64_t symbol : launch.symbols) set(symbol);
    return has_changed;
  }

  HoneStatus Build(std::span<const GpuLaunch> launches, HoneError* error) {
    DestroyGraph();
    size_t count = 0;
    for (const GpuLaunch& launch : launches)
      count += launch.arguments.size() + launch.symbols.size();
    HONE_TRY(nodes_.Reset(launches.size(), error));
    HONE_TRY(values_.Reset(count, error));
    HONE_TRY(parameters_.Reset(count, error));
    for (size_t i = 0; i < count; ++i) parameters_[i] = &values_[i];
    HONE_TRY(api_.Check(api_.create_graph(&graph_, 0), "make a graph", error));
    void** parameters = parameters_.data();
    for (size_t i = 0; i < launches.size(); ++i) {
      const GpuLaunch& launch = launches[i];
      const auto shared =
          static_cast<int>(launch.shared_bytes > kMostStaticSharedBytes ? launch.shared_bytes : 0);
      Node& node = nodes_[i] = {{.block = {static_cast<unsigned>(launch.threads), 1, 1},
                                 .dynamic_shared_bytes = static_cast<unsigned>(shared),
                                 .parameters = parameters},
                                launch.module,
                                launch.function,
                                nullptr,
                                true};
      parameters += launch.arguments.size() + launch.symbols.size();
      Describe(launch, node.kernel);
      int result = api_.get_function(&node.kernel.function, launch.module, launch.function);
      if (result == 0 && shared > 0)
        result = api_.set_attribute(node.kernel.function, kCudaDynamicSharedBytes, shared);
      HONE_TRY(api_.Check(result, "prepare a kernel", error));
      HONE_TRY(
          api_.Check(api_.add_node(&node.handle, graph_, i == 0 ? nullptr : &nodes_[i - 1].handle,
                                   i == 0 ? 0 : 1, &node.kernel),
                     "make a graph", error));
    }
    return api_.Check(api_.instantiate(&instance_, graph_, 0), "make a graph", error);
  }

  HoneStatus Update(const GpuLaunch& launch, Node& node, HoneError* error) {
    int result =
        Describe(launch, node.kernel) ? api_.update_node(instance_, node.handle, &node.kernel) : 0;
    if (const bool runs = launch.blocks > 0;
        result == 0 && std::exchange(node.is_enabled, runs) != runs)
      result = api_.enable_node(instance_, node.handle, runs ? 1 : 0);
    return api_.Check(result, "update the graph", error);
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

  void DestroyGraph() {
    if (instance_ != nullptr) api_.destroy_instance(std::exchange(instance_, nullptr));
    if (graph_ != nullptr) api_.destroy_graph(std::exchange(graph_, nullptr));
  }

  void DestroyEvents() {
    for (void*& event : events_) {
      if (event != nullptr) api_.destroy_event(std::exchange(event, nullptr));
    }
  }

  const CudaApi& api_;
  void* context_;
  void* stream_ = nullptr;
  void* graph_ = nullptr;  // Updates name its nodes.
  void* instance_ = nullptr;
  HeapArray<Node> nodes_;
  HeapArray<uint64_t> values_;
  HeapArray<void*> parameters_;  // Point at `values_`.
  HeapArray<void*> events_;
};

}  // namespace

HoneStatus OpenCudaStream(const CudaApi& api, void* context, GpuStream*& stream, HoneError* error) {
  return MakeAndOpen<CudaStream>(stream, error, api, context);
}

}  // namespace hone::runtime
