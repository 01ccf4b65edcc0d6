#include "compiler/loop/footprint.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "compiler/loop/statement.h"

namespace hone::loop {
namespace {

using enum ExprKind;

// Both ends belong to it. Doubles hold any offset exactly, and cannot overflow.
struct Interval {
  double low = 0;
  double high = 0;
};
constexpr Interval kAnything = {-0x1p60, 0x1p60};

Interval HullOf(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval Combine(ExprKind kind, const Interval& a, const Interval& b) {
  const bool has_divisor = b.low == b.high && b.low > 0;
  switch (kind) {
    case kAdd:
      return {a.low + b.low, a.high + b.high};
    case kSub:
      return {a.low - b.high, a.high - b.low};
    case kMul: {
      const auto [low, high] =
          std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    case kMin:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case kMax:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case kFloorDiv:
      return has_divisor ? Interval{std::floor(a.low / b.low), std::floor(a.high / b.low)}
                         : kAnything;
    case kFloorMod: {
      if (!has_divisor) return kAnything;
      const double start = std::floor(a.low / b.low) * b.low;
      return a.high - start < b.low ? Interval{a.low - start, a.high - start}
                                    : Interval{0, b.low - 1};
    }
    default:
      return kAnything;
  }
}

class FootprintFinder {
 public:
  FootprintFinder(const Kernel& kernel, int64_t tasks) : kernel_(kernel), tasks_(tasks) {}

  std::vector<Footprint> Find(const Statement& body) && {
    std::vector<const For*> parallel;
    const Statement* inside = &body;
    while (inside->As<For>() != nullptr && inside->As<For>()->kind == LoopKind::kParallel)
      inside = parallel.emplace_back(inside->As<For>())->body.get();
    for (task_ = 0; task_ < tasks_; ++task_) {
      int64_t number = task_;
      for (size_t i = parallel.size(); i-- > 0;) {
        const int64_t count = EvaluateExtent(parallel[i]->count);
        const auto value = static_cast<double>(number % count);
        variables_[parallel[i]->variable.id()] = {value, value};
        number /= count;
      }
      Walk(*inside);
    }
    std::vector<Footprint> footprints;
    for (auto& [use, ranges] : ranges_)
      footprints.push_back({use.first, use.second, std::move(ranges)});
    return footprints;
  }

 private:
  // What depends on data, or is beyond this analysis, may be anything.
  Interval Evaluate(const Expr& index) const {
    if (index.Is(kInt)) {
      const auto value = static_cast<double>(index.int_value());
      return {value, value};
    }
    if (index.Is(kVariable)) return variables_.at(index.id());
    if (index.Is(kSelect)) return HullOf(Evaluate(index[1]), Evaluate(index[2]));
    if (index.Is(kLoad) || index.lanes() > 1 || index.type() != kIndexType ||
        index.operands().size() != 2)
      return kAnything;
    const Interval found = Combine(index.kind(), Evaluate(index[0]), Evaluate(index[1]));
    constexpr double kExact = 0x1p52;
    return found.low < -kExact || found.high > kExact ? kAnything : found;
  }

  // As the test for a tail is, in the tasks that have none.
  bool IsNever(const Expr& condition) const {
    if (!condition.Is(kEqual) || condition[0].type() != kIndexType) return false;
    const Interval difference = Evaluate(condition[0] - condition[1]);
    return difference.low > 0 || difference.high < 0;
  }

  void Touch(int id, const Expr& offset, bool writes) {
    const Buffer& buffer = kernel_.buffers[id];
    if (!buffer.IsArgument() || buffer.HoldsWeights()) return;
    // A narrow element may stand for the word that starts there.
    constexpr int64_t kWordBytes = 8;
    const int64_t width = ByteWidth(buffer.type);
    const auto last = static_cast<double>(EvaluateExtent(buffer.elements) - 1);
    const auto byte_of = [&](double element) {
      return static_cast<int64_t>(std::max(std::min(element, last), 0.0)) * width;
    };
    const Interval elements = Evaluate(offset);
    const ByteRange touched = {
        byte_of(elements.low),
        byte_of(elements.high) + (writes ? width : std::max(width, kWordBytes))};
    ByteRange& range = ranges_.try_emplace({id, writes}, tasks_).first->second[task_];
    range = range.empty()
                ? touched
                : ByteRange{std::min(range.begin, touched.begin), std::max(range.end, touched.end)};
  }

  void TouchLoads(const Expr& expr) {
    Visit(expr, [&](const Expr& node) {
      if (node.Is(kLoad)) Touch(node.id(), node[0], /*writes=*/false);
    });
  }

  void Walk(const Statement& statement) {
    if (const auto* store = statement.As<Store>()) {
      Touch(store->buffer, store->offset, /*writes=*/true);
      TouchLoads(store->offset);
      TouchLoads(store->value);
    } else if (const auto* branch = statement.As<If>()) {
      TouchLoads(branch->condition);
      if (IsNever(branch->condition)) return;
    } else if (const auto* loop = statement.As<For>()) {
      TouchLoads(loop->count);
      const double most = Evaluate(loop->count).high;
      if (most <= 0) return;
      variables_[loop->variable.id()] = {0, most - 1};
    }
    for (const StatementPtr& child : Children(statement)) Walk(*child);
  }

  const Kernel& kernel_;
  int64_t tasks_;
  int64_t task_ = 0;
  std::map<int, Interval> variables_;
  std::map<std::pair<int, bool>, std::vector<ByteRange>> ranges_;
};

}  // namespace

std::vector<Footprint> FindFootprints(const Kernel& kernel, const Phase& phase) {
  return FootprintFinder(kernel, EvaluateExtent(phase.tasks)).Find(*phase.body);
}

}  // namespace hone::loop
