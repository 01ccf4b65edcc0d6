#include "compiler/loop/profile.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace hone::loop {
namespace {

Profile Outline(const Statement& statement) {
  Profile profile{&statement};
  if (const auto* loop = statement.As<For>()) profile.steering = VariablesOf(loop->count);
  if (const auto* branch = statement.As<If>()) profile.steering = VariablesOf(branch->condition);
  for (const StatementPtr& child : Children(statement)) {
    profile.steering |= profile.children.emplace_back(Outline(*child)).steering;
  }
  return profile;
}

void Count(Profile& profile, double weight, std::vector<int64_t>& variables) {
  profile.runs += weight;
  const auto* branch = profile.statement->As<If>();
  if (branch != nullptr && EvaluateIndex(branch->condition, variables) == 0) return;
  const For* loop = profile.loop();
  if (loop == nullptr) {
    for (Profile& child : profile.children) Count(child, weight, variables);
    return;
  }
  const int64_t count = EvaluateIndex(loop->count, variables);
  profile.iterations += weight * static_cast<double>(count);
  const auto enter = [&](int64_t value, int64_t times) {
    if (times <= 0) return;
    variables.push_back(value);
    Count(profile.children[0], weight * static_cast<double>(times), variables);
    variables.pop_back();
  };
  if (count <= 1 || (profile.children[0].steering & VariablesOf(loop->variable)) == 0) {
    enter(0, count);
    return;
  }
  enter(0, 1);
  enter(count / 2, count - 2);
  enter(count - 1, 1);
}

}  // namespace

uint64_t VariablesOf(const Expr& expr) {
  if (expr.Is(ExprKind::kVariable)) return uint64_t{1} << (expr.id() % 64);
  uint64_t variables = 0;
  for (const Expr& operand : expr.operands()) variables |= VariablesOf(operand);
  return variables;
}

Profile ProfileNest(const Statement& body, size_t depth) {
  Profile profile = Outline(body);
  std::vector<int64_t> variables(depth);
  Count(profile, 1, variables);
  return profile;
}

Access::Access(int buffer, DType type, const Expr& offset, LoopStack loops)
    : buffer(buffer), element_bytes(static_cast<double>(ByteWidth(type))), strides(loops.size()) {
  const uint64_t used = VariablesOf(offset);
  std::vector<int64_t> variables(loops.size());
  const int64_t start = EvaluateIndex(offset, variables);
  for (size_t i = 0; i < loops.size(); ++i) {
    if ((used & VariablesOf(loops[i]->loop()->variable)) == 0) continue;
    const int64_t steps = variables[i] = std::max<int64_t>(std::llround(loops[i]->trips()) - 1, 1);
    const int64_t moved = EvaluateIndex(offset, variables) - start;
    strides[i] = std::abs(static_cast<double>(moved)) / static_cast<double>(steps) * element_bytes;
    variables[i] = 0;
  }
}

double Access::Elements(std::span<const double> trips) const {
  std::vector<double> offsets = {0};
  for (size_t i = 0; i < strides.size(); ++i) {
    const size_t before = strides[i] > 0 ? offsets.size() : 0;
    for (int step = 1; step < trips[i]; ++step) {
      for (size_t j = 0; j < before; ++j) offsets.push_back(offsets[j] + step * strides[i]);
    }
  }
  std::ranges::sort(offsets);
  return static_cast<double>(std::ranges::unique(offsets).begin() - offsets.begin());
}

double Access::Granules(size_t depth, std::span<const double> trips, double granule) const {
  absl::InlinedVector<std::pair<double, double>, 16> moves;
  for (size_t i = depth; i < strides.size(); ++i) {
    if (strides[i] > 0 && trips[i] > 1) moves.emplace_back(strides[i], trips[i]);
  }
  std::ranges::sort(moves);
  // From the smallest stride up, a loop either overlaps what is touched so far or repeats it.
  double granules = 1;
  double span = element_bytes;
  for (const auto& [stride, count] : moves) {
    const double grown = span + stride * (count - 1);
    if (stride <= std::max(span, granule)) {
      granules = std::min(granules * count, span <= granule * granules
                                                ? std::ceil(grown / granule)
                                                : granules * (1 + stride * (count - 1) / span));
    } else {
      granules *= count;
    }
    span = std::max(grown, stride * count * (stride > span ? 1 : 0));
  }
  return granules;
}

}  // namespace hone::loop
