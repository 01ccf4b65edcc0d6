// The normalising layers, and distances.

#include <limits>

#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/torch/operators.h"
#include "compiler/frontend/torch/operators/parts.h"

namespace hone::frontend::torch {
namespace {

using enum Op;

Ints NormalizedAxes(AtenCall& call) {
  const int64_t rank = RankOf(call.self());
  const auto count = std::ssize(call.SizeList("normalized_shape"));
  Expect(count >= 1 && count <= rank, "its normalized_shape does not suit its input");
  return AxesFrom(rank - count, rank);
}

Value LayerNorm(AtenCall& call) {
  const Term x = call.Operand(0);
  const Ints axes = NormalizedAxes(call);
  const double epsilon = call.Float("eps", 1e-5);
  const Term rows = x.Reshape(Merged(ShapeOf(x), axes[0], RankOf(x)));
  const Standardized statistics = Standardize(x, axes, epsilon);
  return std::vector{
      LayerNormalized(call, rows, call["weight"], call["bias"], epsilon).Reshape(ShapeOf(x)),
      statistics.mean, statistics.inverse_deviation};
}

Value RmsNorm(AtenCall& call) {
  const Term x = call.Operand(0);
  const double usual = call.work_type() == DType::kFloat64 ? std::numeric_limits<double>::epsilon()
                                                           : std::numeric_limits<float>::epsilon();
  const Term inverse = InverseRootMeanSquare(x, NormalizedAxes(call), call.Float("eps", usual));
  return std::vector{call.Has("weight") ? x * inverse * call.Operand("weight") : x * inverse,
                     inverse};
}

// A vector with an element for each channel.
Term ByChannel(AtenCall& call, std::string_view name, double usual) {
  return call.Operand(name, usual).BroadcastTo({ShapeOf(call.self()).at(1)});
}

Term WithGroups(AtenCall& call, const std::optional<Size>& groups) {
  return GroupNormalized(call.Operand(0), groups,
                         {ByChannel(call, "weight", 1), ByChannel(call, "bias", 0)},
                         call.Float("eps", 1e-5));
}

Value GroupNorm(AtenCall& call) {
  const Size groups = call.OneSize(call.Has("group") ? "group" : "num_groups");
  const Sizes shape = ShapeOf(call.self());
  const Sizes grouped = {shape.at(0), groups,
                         FloorDiv(shape.at(1), groups) * shape.Product(2, std::ssize(shape))};
  const Standardized statistics =
      Standardize(call.Operand(0).Reshape(grouped), {2}, call.Float("eps", 1e-5));
  return std::vector{WithGroups(call, groups), statistics.mean.At(2, 0),
                     statistics.inverse_deviation.At(2, 0)};
}

Term WithRunningStatistics(AtenCall& call) {
  if (ShapeOf(call.self()).Product() == 0) return call.Operand(0);
  return call.Of(call.Field(
      call.Call(kBatchNorm,
                {call.Operand(0), ByChannel(call, "weight", 1), ByChannel(call, "bias", 0),
                 call.Operand("running_mean"), call.Operand("running_var")},
                {{"epsilon", call.Float("eps")}}),
      0));
}

// The running statistics after a batch with these, over `count` elements each.
std::vector<Term> Moved(AtenCall& call, const Term& mean, const Term& variance, const Size& count) {
  const double momentum = call.Float("momentum");
  return {call.Operand("running_mean") * (1 - momentum) + mean * momentum,
          call.Operand("running_var") * (1 - momentum) + variance * count / (count - 1) * momentum};
}

void StoreStatistics(AtenCall& call, const std::vector<Term>& statistics) {
  call.Overwrite(call["running_mean"], statistics[0]);
  call.Overwrite(call["running_var"], statistics[1]);
}

Value BatchNorm(AtenCall& call) {
  const bool is_functional = call.op().ends_with("functional");
  if (!call.Flag("training")) return WithRunningStatistics(call);
  const Term x = call.Operand(0);
  const int64_t rank = RankOf(x);
  const auto [standard, mean, variance] = StandardizeChannels(x, call.Float("eps"));
  std::vector<Term> results = {standard * ByChannel(call, "weight", 1).AlongAxis(1, rank) +
                                   ByChannel(call, "bias", 0).AlongAxis(1, rank),
                               mean, (variance + call.Float("eps")).Apply(kRsqrt)};
  if (!call.Has("running_mean")) return results;
  const std::vector<Term> moved =
      Moved(call, mean, variance, x->sizes()[0] * x->sizes().Product(2, rank));
  if (is_functional) {
    results.insert(results.end(), moved.begin(), moved.end());
  } else {
    StoreStatistics(call, moved);
  }
  return results;
}

Value InstanceNorm(AtenCall& call) {
  if (!call.Flag("use_input_stats")) return WithRunningStatistics(call);
  if (call.Has("running_mean")) {
    const Term x = call.Operand(0).Reshape(Merged(ShapeOf(call.self()), 2, RankOf(call.self())));
    const Term centred = x - x.Reduce(kMean, {2}, /*keeps_axes=*/true);
    StoreStatistics(call, Moved(call, x.Reduce(kMean, {0, 2}),
                                (centred * centred).Reduce(kMean, {0, 2}), ShapeOf(x)[2]));
  }
  return WithGroups(call, std::nullopt);
}

Value WeightNorm(AtenCall& call) {
  const Term direction = call.Operand(0);
  Ints axes = FirstIntegers(RankOf(direction));
  if (call.Int("dim", 0) != -1) std::erase(axes, call.Axis("dim", 0));
  const Term norm = VectorNorm(direction, 2, axes, /*keeps_axes=*/true);
  return std::vector{direction * (call.Operand("g") / norm), norm};
}

Value CosineSimilarity(AtenCall& call) {
  const Sizes shape = BroadcastShape({call.self(), call.In("x2")});
  const Ints axis =
      shape.empty() ? Ints() : Must(ResolveAxes({call.Int("dim", 1)}, std::ssize(shape)));
  const auto unit = [&](int place) {
    const Term x = call.Operand(place).BroadcastTo(shape);
    return x / VectorNorm(x, 2, axis, /*keeps_axes=*/true).With(kMaximum, call.Float("eps", 1e-8));
  };
  return (unit(0) * unit(1)).Reduce(kSum, axis);
}

Value PairwiseDistance(AtenCall& call) {
  const Term way = call.Operand(0) - call.Operand(1) + call.Float("eps", 1e-6);
  return VectorNorm(way, call.Float("p", 2), RankOf(way) == 0 ? Ints() : Ints{-1},
                    call.Flag("keepdim"));
}

Value AllDistances(AtenCall& call) {
  const Term a = call.Operand(0);
  const Term b = call.Has("x2") ? call.Operand("x2") : a;
  const Term distances =
      VectorNorm(a.Unsqueeze(RankOf(a) - 1) - b.Unsqueeze(RankOf(b) - 2), call.Float("p", 2), {-1});
  if (call.Has("x2")) return distances;
  const Size count = ShapeOf(a).at(0);
  const Term is_above = Count(call, count).Unsqueeze(1) < Count(call, count);
  return distances.Flatten().Take(
      0, is_above.Flatten().Apply(kTruePlaces, {{"count", FloorDiv(count * (count - 1), 2)}}));
}

}  // namespace

std::vector<AtenOperator> Normalizations() {
  return {
      {"layer_norm native_layer_norm", LayerNorm, "normalized_shape weight bias eps"},
      {"rms_norm _fused_rms_norm", RmsNorm, "normalized_shape weight eps"},
      {"group_norm native_group_norm", GroupNorm, "num_groups weight bias N C HxW group eps"},
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
       "_native_batch_norm_legit_functional _batch_norm_no_update",
       BatchNorm, "weight bias running_mean running_var training momentum eps"},
      {"instance_norm", InstanceNorm,
       "weight bias running_mean running_var use_input_stats momentum eps"},
      {"_weight_norm _weight_norm_interface", WeightNorm, "g dim"},
      {"cosine_similarity", CosineSimilarity, "x2 dim eps"},
      {"pairwise_distance", PairwiseDistance, "x2 p eps keepdim"},
      {"cdist _cdist_forward pdist _pdist_forward", AllDistances, "x2 p compute_mode"},
  };
}

}  // namespace hone::frontend::torch
