#include "compiler/driver/verify/input_ranges.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "compiler/ops/checks.h"
#include "compiler/ops/ops.h"

namespace hone::driver {
namespace {

// What one input's users ask of it.
class Uses {
 public:
  Uses(const Function& function, const std::vector<std::vector<ValueId>>& users, ValueId input)
      : function_(function), type_(function[input].type.dtype()) {
    // Values that hold the input's own elements, and those that are computed from them.
    std::set<std::pair<ValueId, bool>> seen = {{input, true}};
    for (std::vector pending(seen.begin(), seen.end()); !pending.empty();) {
      const auto [value, is_own] = pending.back();
      pending.pop_back();
      for (const ValueId user : users[value]) {
        const std::optional<bool> stays_own = Follow(function[user], value, is_own);
        if (stays_own && seen.emplace(user, *stays_own).second)
          pending.emplace_back(user, *stays_own);
      }
    }
  }

  InputRanges Ranges() const {
    const IntegerRange all = IntegerRange::OfType(8 * ByteWidth(type_), IsSigned(type_));
    if (valid_) {
      const IntegerRange wide = all.Within(*valid_);
      return {wide.Within({0, wide.most}), wide};
    }
    const IntegerRange plain = divides_ ? IntegerRange{1, 2} : IntegerRange();
    if (reaches_check_ || (steers_ && ByteWidth(type_) > 2)) return {plain, plain};
    if (axis_) return {all.Within({0, *axis_ - 1}), all.Within({-2 * *axis_, 2 * *axis_})};
    return {plain, divides_ ? all.Within({1, all.most}) : all};
  }

 private:
  // Whether the user's result holds the input's own elements. Nothing if it has no part of them.
  std::optional<bool> Follow(const Binding& user, ValueId value, bool is_own) {
    const auto* call = user.As<CallNode>();
    if (call == nullptr) {
      steers_ |= user.As<TupleNode>() == nullptr && user.As<ProjectionNode>() == nullptr;
      return false;
    }
    if (call->op == Op::kSizesOf) return std::nullopt;
    steers_ |= call->IsDynamic() && user.operands.back() == value;
    NoteIndex(user, value, is_own);
    const ops::OpFamily family = ops::FamilyOf(call->op);
    const bool passes_first = family == ops::OpFamily::kGather || family == ops::OpFamily::kCheck;
    return is_own && (family == ops::OpFamily::kReshape || family == ops::OpFamily::kMovement ||
                      (passes_first && user.operands[0] == value) ||
                      (call->op == Op::kCast && IsInteger(user.type.dtype())));
  }

  void NoteIndex(const Binding& user, ValueId value, bool is_own) {
    const auto& [op, attributes] = *user.As<CallNode>();
    const Sizes& data = function_[user.operands[0]].type.sizes();
    if (op == Op::kCheckAll) {
      divides_ |= is_own && user.operands[0] == value;
      return;
    }
    CallNode checked = {op, attributes};
    checked.attributes.Set("mode", "checked");
    const std::optional<ops::Demand> demand = ops::DemandOf(checked, data);
    if (!demand || user.operands[demand->operand] != value) return;
    // A `?` is negative. Of such an axis, only the first element is sure to be there.
    const bool is_known = demand->low.IsFixed() && demand->end.IsFixed() &&
                          demand->end.value() > 0 &&
                          (op == Op::kCheckRange || !attributes["axis"].IsNone() ||
                           !function_[user.operands[0]].type.HasOpenSize());
    const IntegerRange range =
        is_known ? IntegerRange{demand->low.value(), demand->end.value() - 1} : IntegerRange{0, 0};
    if (!ops::DemandOf(*user.As<CallNode>(), data)) {
      if (is_own && is_known) axis_ = std::max(axis_.value_or(0), range.most + 1);
    } else if (is_own) {
      valid_ = valid_.value_or(range).Within(range);
    } else {
      reaches_check_ = true;
    }
  }

  const Function& function_;
  DType type_;
  std::optional<IntegerRange> valid_;  // What the checks on its elements allow.
  std::optional<int64_t> axis_;        // The longest that it indexes without a check.
  bool divides_ = false;
  bool reaches_check_ = false;  // After some arithmetic.
  bool steers_ = false;         // It decides a size, a branch or a count of steps.
};

}  // namespace

std::vector<InputRanges> FindInputRanges(const Function& main) {
  std::vector<std::vector<ValueId>> users(main.size());
  for (ValueId user = 0; user < main.size(); ++user) {
    for (const ValueId operand : main[user].operands) users[operand].push_back(user);
  }
  std::vector<InputRanges> ranges(main.parameters().size());
  for (ValueId input = 0; input < std::ssize(ranges); ++input) {
    if (main[input].type.IsTensor() && IsInteger(main[input].type.dtype()))
      ranges[input] = Uses(main, users, input).Ranges();
  }
  return ranges;
}

}  // namespace hone::driver
