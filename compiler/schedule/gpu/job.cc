#include "compiler/schedule/gpu/job.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/simplify.h"

namespace hone::schedule {
namespace {

using enum ExprKind;

std::vector<int64_t> Integers(std::span<const Expr> extents) {
  std::vector<int64_t> values;
  for (const Expr& extent : extents) values.push_back(extent.int_value());
  return values;
}

// The consumer's point in [low, high) that makes `read` the element (Axis(0), Axis(1), ...).
// Each index must count through some of the consumer's axes like the digits of a number.
std::optional<std::vector<Expr>> Invert(const Expr& read, std::span<const int64_t> shape,
                                        std::span<const int64_t> low,
                                        std::span<const int64_t> high) {
  std::vector<Expr> point(low.size());
  for (int d = 0; d < std::ssize(shape); ++d) {
    LinearForm form = LinearForm::Of(read[d]);
    std::ranges::sort(form.terms, {}, &LinearForm::Term::coefficient);
    int64_t stride = 1;
    for (const auto& [atom, coefficient] : form.terms) {
      if (!atom.Is(kAxis) || coefficient != stride || point[atom.id()].defined()) return {};
      const int64_t extent = high[atom.id()] - low[atom.id()];
      if (extent <= 0) return {};
      point[atom.id()] = FloorMod(FloorDiv(Axis(d), stride), extent) + low[atom.id()];
      form.constant += coefficient * low[atom.id()];
      stride *= extent;
    }
    if (form.constant != 0 || stride != shape[d]) return {};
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

std::vector<int64_t> Job::Shape() const {
  return Integers(std::span(stage.extents).first(stage.rank));
}

std::vector<int64_t> Job::ReducedShape() const {
  return Integers(std::span(stage.extents).subspan(stage.rank));
}

std::vector<Expr> Job::Reads() const {
  Stage all = stage;
  for (const Write& write : writes) all.values.push_back(write.value);
  return ReadsOf(all);
}

int64_t CountElements(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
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
  const auto point = Invert(reads[0], job.Shape(), Integers(box.low), Integers(box.high));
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
