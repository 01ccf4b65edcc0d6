#include "compiler/quantize/weight_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

#include "compiler/tensor/integer_math.h"
#include "support/status.h"

namespace hone::quantize {
namespace {

using BlockOfWeights = std::array<double, kWeightBlock>;

struct FittedBlock {
  std::array<int, kWeightBlock> steps = {};
  double scale = 0;
  double squared_error = std::numeric_limits<double>::infinity();
};

// Rounds `weights * gain`, and takes the scale that fits those integers best.
FittedBlock FitWithGain(const BlockOfWeights& weights, double gain, int middle) {
  FittedBlock fit = {.squared_error = 0};
  double agreement = 0;
  double energy = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    // The sum is positive, so the cast rounds down.
    const double raised = std::clamp(weights[i] * gain + middle + 0.5, 0.0, 2.0 * middle - 1);
    fit.steps[i] = static_cast<int>(raised) - middle;
    agreement += weights[i] * fit.steps[i];
    energy += fit.steps[i] * fit.steps[i];
    fit.squared_error += weights[i] * weights[i];
  }
  fit.scale = energy > 0 ? agreement / energy : 0;
  fit.squared_error -= fit.scale * agreement;
  return fit;
}

// The negative side has one step more, so the weight of the largest size goes to about its end.
FittedBlock FitBlock(const BlockOfWeights& weights, int middle) {
  const double extreme = std::ranges::max(weights, {}, [](double x) { return std::abs(x); });
  FittedBlock best;
  for (const double past_end : {0.0, -0.8, -0.4, 0.4, 0.8}) {
    const double gain = extreme == 0 ? 0 : -(middle + past_end) / extreme;
    const FittedBlock fit = FitWithGain(weights, gain, middle);
    if (fit.squared_error < best.squared_error) best = fit;
  }
  return best;
}

}  // namespace

absl::StatusOr<WeightBlocks> QuantizeInBlocks(const Array& matrix, bool is_transposed, int bits) {
  const int64_t rows = matrix.shape()[is_transposed ? 1 : 0];
  const int64_t depth = matrix.shape()[is_transposed ? 0 : 1];
  const int64_t blocks = CeilDivInt(depth, kWeightBlock);
  const int middle = 1 << (bits - 1);
  WeightBlocks result = {.fields = Array(DType::kUInt8, {rows, blocks, kWeightBlock * bits / 8}),
                         .scales = Array(matrix.type(), {rows, blocks})};
  double energy = 0;
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t row = 0; row < rows; ++row) {
      BlockOfWeights weights = {};
      for (int64_t i = 0; i < std::min(kWeightBlock, depth - block * kWeightBlock); ++i) {
        const int64_t column = block * kWeightBlock + i;
        weights[i] = matrix.GetFloat(is_transposed ? column * rows + row : row * depth + column);
        if (!std::isfinite(weights[i])) return InvalidError("a weight is not finite");
      }
      const FittedBlock fit = FitBlock(weights, middle);
      const int64_t place = row * blocks + block;
      result.scales.SetFloat(place, fit.scale);
      const double stored_scale = result.scales.GetFloat(place);
      for (int64_t i = 0; i < kWeightBlock; ++i) {
        const int64_t bit = (place * kWeightBlock + i) * bits;
        result.fields.mutable_data()[bit / 8] |= static_cast<std::byte>(fit.steps[i] + middle)
                                                 << (bit % 8);
        const double miss = weights[i] - fit.steps[i] * stored_scale;
        result.error += miss * miss;
        energy += weights[i] * weights[i];
      }
    }
  }
  result.error = energy > 0 ? std::sqrt(result.error / energy) : 0;
  return result;
}

}  // namespace hone::quantize
