// Single operators with constant weights, timed through a compiled model's API.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/substitute.h"
#include "autotuner/measure/machine_limits.h"
#include "compiler/driver/bind_parameters.h"
#include "compiler/graph/parser.h"
#include "compiler/ops/ops.h"
#include "support/random.h"
#include "support/status.h"
#include "tools/benchmarks/groups.h"

namespace hone {
namespace {

struct OperatorCase {
  Shape input;
  Shape weights;
  std::string expression;  // In Relay text, of %x and %w.
  int64_t multiply_adds = 0;
};

absl::StatusOr<Network> BuildCase(const OperatorCase& test) {
  const Type weights = Type::Tensor(DType::kFloat32, test.weights);
  const std::string text = absl::Substitute("def @main(%x: $0, %w: $1) { $2 }",
                                            ToString(Type::Tensor(DType::kFloat32, test.input)),
                                            ToString(weights), test.expression);
  HONE_ASSIGN_OR_RETURN(Module module, ParseModule(text, CheckCall));
  HONE_ASSIGN_OR_RETURN(const Array values, RandomWeights(weights, /*seed=*/1));
  Function& function = module.main();
  HONE_ASSIGN_OR_RETURN(function, BindParameters(std::move(function), {{"w", values}}));
  return BuildNetwork(std::move(module));
}

// Google Benchmark enters a benchmark several times while it chooses the number of iterations.
class OperatorBenchmark {
 public:
  OperatorBenchmark(Workbench& workbench, OperatorCase test)
      : workbench_(workbench), test_(std::move(test)) {}

  absl::Status Run(benchmark::State& state) {
    if (!model_) HONE_RETURN_IF_ERROR(Prepare());
    Random random(0);
    const Array input = RandomArray(DType::kFloat32, test_.input, random);
    HONE_RETURN_IF_ERROR(model_->SetInput(model_->description().inputs.front(), input.data()));
    HONE_RETURN_IF_ERROR(model_->Run());

    absl::Status status;
    std::vector<double> rates;
    for ([[maybe_unused]] const auto iteration : state) {
      const auto start = std::chrono::steady_clock::now();
      status.Update(model_->Run());
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      rates.push_back(2.0 * test_.multiply_adds / elapsed.count());
    }
    std::ranges::sort(rates);
    const double rate = rates[rates.size() / 2];
    state.counters["GFLOP/s"] = rate / 1e9;
    state.counters["peak"] = workbench_.peak / 1e9;
    state.counters["%peak"] = 100 * rate / workbench_.peak;
    return status;
  }

 private:
  absl::Status Prepare() {
    HONE_ASSIGN_OR_RETURN(const Network network, BuildCase(test_));
    HONE_ASSIGN_OR_RETURN(LoadedModel model, workbench_.Load(network));
    // Probed again for each case, because a machine's speed drifts.
    HONE_ASSIGN_OR_RETURN(const MachineLimits limits, MeasureLimits(workbench_.target));
    workbench_.peak = std::max(workbench_.peak, limits.flops_per_second);
    model_ = std::move(model);
    return absl::OkStatus();
  }

  Workbench& workbench_;
  OperatorCase test_;
  std::optional<LoadedModel> model_;
};

void AddCase(Workbench& workbench, const std::string& name, OperatorCase test) {
  const auto shared = std::make_shared<OperatorBenchmark>(workbench, std::move(test));
  workbench.Add(name, benchmark::kMicrosecond,
                [shared](benchmark::State& state) { return shared->Run(state); });
}

}  // namespace

void AddProductBenchmarks(Workbench& workbench) {
  // Tokens and width of MiniLM, BERT-base, ViT-B/16 and DistilGPT-2.
  constexpr std::pair<int64_t, int64_t> kLayers[] = {{128, 384}, {128, 768}, {197, 768}, {64, 768}};
  // In widths: Q, K and V together, attention's output, and the two feed-forward products.
  constexpr std::pair<int64_t, int64_t> kProducts[] = {{1, 3}, {1, 1}, {1, 4}, {4, 1}};
  for (const auto& [m, width] : kLayers) {
    for (const auto& [in, out] : kProducts) {
      const int64_t k = in * width;
      const int64_t n = out * width;
      AddCase(workbench, absl::Substitute("product/m:$0/k:$1/n:$2", m, k, n),
              {.input = {m, k},
               .weights = {n, k},
               .expression = "nn.dense(%x, %w)",
               .multiply_adds = m * k * n});
    }
  }
}

void AddConvolutionBenchmarks(Workbench& workbench) {
  struct Layer {
    int64_t size, in, out, window, stride, groups;
  };
  constexpr Layer kLayers[] = {
      {224, 3, 64, 7, 2, 1},     {56, 64, 64, 3, 1, 1},    {28, 128, 128, 3, 1, 1},
      {14, 256, 256, 3, 1, 1},   {7, 512, 512, 3, 1, 1},   {56, 64, 128, 3, 2, 1},
      {56, 64, 256, 1, 1, 1},    {14, 1024, 256, 1, 1, 1}, {56, 128, 128, 3, 1, 32},
      {56, 144, 144, 3, 1, 144}, {28, 240, 240, 5, 2, 240}};
  for (const auto& [size, in, out, window, stride, groups] : kLayers) {
    const int64_t out_size = (size - 1) / stride + 1;
    // Channels are last, as they are inside a network, so that no transpose is timed.
    AddCase(workbench,
            absl::Substitute("convolution/size:$0/in:$1/out:$2/window:$3/stride:$4/groups:$5", size,
                             in, out, window, stride, groups),
            {.input = {1, size, size, in},
             .weights = {window, window, in / groups, out},
             .expression = absl::Substitute(
                 R"(nn.conv2d(%x, %w, strides=[$0, $0], padding=[$1, $1, $1, $1], groups=$2,
                              data_layout="NHWC", kernel_layout="HWIO"))",
                 stride, window / 2, groups),
             .multiply_adds = out_size * out_size * out * window * window * (in / groups)});
  }
}

}  // namespace hone
