#include "compiler/schedule/gpu/job.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

// The consumer's point in [low, high) that makes `read` the element (Axis(0), Axis(1), ...).
// Each index must count through some of the consumer's axes like the digits of a number.
std::optional<std::vector<Expr>> Invert(const Expr& read, const Sizes& shape, const Sizes& low,
                                        const Sizes& high) {
  std::vector<Expr> point(low.size());
  for (int d = 0; d < std::ssize(shape); ++d) {
    LinearForm form = LinearForm::Of(read[d]);
    std::ranges::sort(form.terms, {}, &LinearForm::Term::coefficient);
    Size stride = 1;
    Size first = form.constant;
    for (const auto& [atom, coefficient] : form.terms) {
      if (!atom.Is(kAxis) || stride != coefficient || point[atom.id()].defined()) return {};
      const Size extent = high[atom.id()] - low[atom.id()];
      if (extent.IsAtMost(0)) return {};
      // Only the highest digit can have no fixed extent.
      const Expr digit = FloorDiv(Axis(d), coefficient);
      point[atom.id()] =
          (extent.IsFixed() ? FloorMod(digit, extent.value()) : digit) + Expr(low[atom.id()]);
      first += low[atom.id()] * coefficient;
      stride *= extent;
    }
    if (first != 0 || stride != shape[d]) return {};
  }
  for (size_t axis = 0; axis < point.size(); ++axis) {
    if (point[axis].defined()) continue;
    if (high[axis] - low[axis] != 1) return {};
    point[axis] = low[axis];
  }
  return point;
}

// With the first job's leading `count` axes as the rows.
std::optional<SharedRows> FollowRows(std::span<const Job> jobs, int count) {
  SharedRows rows{.extents = jobs[0].Shape()};
  rows.extents.resize(count);
  std::map<int, std::vector<int>> dimensions;  // Of each tensor so far. -1 where a row is lost.
  for (const Job& job : jobs) {
    std::vector<int> axes;
    for (const Expr& read : job.Reads()) {
      if (!dimensions.contains(read.id())) continue;
      std::vector<int> followed;
      for (const int d : dimensions[read.id()]) {
        if (d < 0 || !read[d].Is(kAxis) || std::ranges::count(followed, read[d].id()) != 0)
          return {};
        followed.push_back(read[d].id());
      }
      if (!axes.empty() && axes != followed) return {};
      axes = std::move(followed);
    }
    while (std::ssize(axes) < count) axes.push_back(static_cast<int>(axes.size()));
    for (int i = 0; i < count; ++i) {
      if (axes[i] >= job.stage.rank || job.Shape()[axes[i]] != rows.extents[i]) return {};
    }
    for (const Job::Write& write : job.writes) {
      std::vector<int>& written = dimensions[write.tensor];
      for (const int axis : axes) {
        const auto found = std::ranges::find(write.indices, Axis(axis));
        const bool is_kept = found != write.indices.end() && !job.border;
        written.push_back(is_kept ? static_cast<int>(found - write.indices.begin()) : -1);
      }
    }
    rows.axes.push_back(std::move(axes));
  }
  return rows;
}

}  // namespace

std::vector<Expr> Job::Shape() const {
  return {stage.extents.begin(), stage.extents.begin() + stage.rank};
}

std::vector<Expr> Job::ReducedShape() const {
  return {stage.extents.begin() + stage.rank, stage.extents.end()};
}

std::vector<Expr> Job::Reads() const {
  Stage all = stage;
  for (const Write& write : writes) all.values.push_back(write.value);
  return ReadsOf(all);
}

Expr CountElements(std::span<const Expr> extents) {
  return std::accumulate(extents.begin(), extents.end(), Expr(1), std::multiplies());
}

Job PlainJob(const Stage& stage) {
  Job job{.stage = stage};
  std::vector<Expr> element;
  for (int axis = 0; axis < stage.rank; ++axis) element.push_back(Axis(axis));
  for (int i = 0; i < std::ssize(stage.results); ++i) {
    const Expr& value = stage.values[i];
    job.writes.push_back(
        {stage.results[i], element, stage.IsReduction() ? Accumulator(i, value.type()) : value});
  }
  return job;
}

std::optional<Job> FusedJob(const Workload& workload, int stage) {
  Job job{.stage = workload.stages[stage]};
  const std::vector<int> consumers = workload.Consumers(stage);
  if (!job.stage.IsReduction() || job.stage.results.size() != 1 || consumers.size() != 1 ||
      workload.tensors[job.name()].role != TensorRole::kTemporary ||
      workload.stages[consumers[0]].IsReduction()) {
    return {};
  }
  const Stage& consumer = workload.stages[consumers[0]];
  std::vector<Expr> reads = ReadsOf(consumer);
  std::erase_if(reads, [&](const Expr& read) { return read.id() != job.name(); });
  if (std::ranges::count(reads, reads[0]) != std::ssize(reads)) return {};

  job.border = MatchPadding(consumer);
  const Padding box = job.border.value_or(
      Padding{std::vector<Expr>(consumer.rank, 0), consumer.extents, consumer.values[0]});
  const auto point = Invert(reads[0], ToSizes(job.Shape()), ToSizes(box.low), ToSizes(box.high));
  if (!point) return {};
  const Simplifier simplifier(job.stage);
  const Expr value = Rewrite(box.inside, [&](const Expr& node) {
    return node == reads[0] ? Accumulator(0, node.type()) : node;
  });
  Job::Write& write = job.writes.emplace_back(consumer.results[0]);
  for (const Expr& index : *point) write.indices.push_back(simplifier.Simplify(index));
  write.value = simplifier.Simplify(Substitute(value, kAxis, write.indices));
  return job;
}

SharedRows FindSharedRows(std::span<const Job> jobs) {
  for (int count = jobs[0].stage.rank; count > 0; --count) {
    if (std::optional<SharedRows> rows = FollowRows(jobs, count)) return *std::move(rows);
  }
  return {.axes = std::vector<std::vector<int>>(jobs.size())};
}

}  // namespace hone::schedule
