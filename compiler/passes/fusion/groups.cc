#include "compiler/passes/fusion/groups.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <queue>
#include <string>
#include <utility>

#include "compiler/passes/rewriting.h"
#include "compiler/tensor/dot_product.h"

namespace hone::passes {
namespace {

// Keeps long chains linear, here and in everything that handles a workload.
constexpr size_t kLargestGroup = 64;
constexpr ValueId kNone = -1;

// A constant is passed whole, so only views of all of it will do.
std::vector<std::optional<ValueView>> FindViews(const Function& function) {
  std::vector<std::optional<ValueView>> views(function.size());
  std::vector<bool> in_constant(function.size());
  for (ValueId value = 0; value < function.size(); ++value) {
    const Binding& binding = function[value];
    std::optional<ValueView> view = ValueView::Match(function, binding);
    if (view && in_constant[binding.operands[0]] && !view->ReadsAll()) view.reset();
    in_constant[value] = view ? in_constant[binding.operands[0]] : ConstantOf(binding) != nullptr;
    views[value] = std::move(view);
    // It reads each pixel many times, so its channels had better lie together.
    if (binding.AsCall(Op::kPoolBoxes) != nullptr &&
        function[binding.operands[0]].AsCall(Op::kTranspose) != nullptr)
      views[binding.operands[0]].reset();
  }
  return views;
}

// The extent of a convolution's weights along 'O' or 'I'.
int64_t WeightExtent(const Function& function, const Binding& convolution, char axis) {
  const std::string& layout = convolution.As<CallNode>()->attributes["kernel_layout"].AsString();
  return function[convolution.operands[1]].type.shape()[layout.find(axis)];
}

bool IsDepthwise(const Function& function, const Binding& binding) {
  return IsCallOf(binding, ops::OpFamily::kConvolution) &&
         WeightExtent(function, binding, 'I') == 1 &&
         binding.As<CallNode>()->attributes["groups"].AsInt() > 1;
}

bool IsWindowedPool(const Binding& binding) {
  return IsCallOf(binding, ops::OpFamily::kPool) &&
         !binding.As<CallNode>()->attributes["pool_size"].IsNone();
}

// A convolution absorbs a border of zeros, but not this.
bool IsBorderOfZeroPoints(const Binding& binding) {
  const CallNode* pad = binding.AsCall(Op::kPad);
  return pad != nullptr && pad->attributes["pad_mode"].AsString() == "constant" &&
         IsInteger(binding.type.dtype());
}

class Grouper {
 public:
  explicit Grouper(const Function& function)
      : function_(function),
        users_(FindUsers(function)),
        views_(FindViews(function)),
        root_(function.size() + 1, kNone),
        members_(function.size()) {}

  Groups Run(bool saves_memory) && {
    // From the end, so that a residual sum joins the producer that runs last.
    for (ValueId value = function_.size() - 1; value >= 0; --value) {
      if (IsRoutine(value)) {
        Add(value, value);
      } else if (IsAnchor(function_[value])) {
        TakeEpilogue(value);
      }
    }
    for (ValueId value = 0; value < function_.size(); ++value) {
      if (IsCallOf(function_[value], ops::OpFamily::kProduct)) JoinAttention(value);
      if (IsCallOf(function_[value], ops::OpFamily::kConvolution) && !saves_memory)
        JoinWindow(value);
    }
    for (ValueId value = function_.size() - 1; value >= 0; --value) JoinConsumer(value);

    // A view of what lies outside its group is read through strides instead.
    Groups groups{.members = std::vector<std::vector<ValueId>>(function_.size())};
    for (ValueId value = 0; value < function_.size(); ++value) {
      if (views_[value] && root_[function_[value].operands[0]] != root_[value]) {
        root_[value] = kNone;
      }
      if (root_[value] != kNone) groups.members[root_[value]].push_back(value);
    }
    groups.views = std::move(views_);
    return groups;
  }

 private:
  // The way from a group's root to the anchor that alone uses it, as its first operand.
  struct Link {
    ValueId root = kNone;
    std::vector<ValueId> reshapes;
    ValueId anchor = kNone;
  };

  Size SizeOf(ValueId value) const { return function_[value].type.sizes().Product(); }
  bool IsFree(ValueId value) const { return value < function_.size() && root_[value] == kNone; }
  bool IsElementwise(ValueId value) const {
    return IsCallOf(function_[value], ops::OpFamily::kElementwise);
  }
  // It stays alone, so that its neighbours get schedules of their own.
  bool IsRoutine(ValueId value) const {
    return IsCallOf(function_[value], ops::OpFamily::kRoutine);
  }
  bool IsPassable(ValueId value) const {
    const std::optional<ValueView>& view = views_[value];
    return view && view->KeepsAxesApart();
  }

  void Add(ValueId value, ValueId root) {
    root_[value] = root;
    members_[root].push_back(value);
  }

  bool HoldsWidenedBytes(const Binding& step, bool did_before) const {
    const DType from = function_[step.operands[0]].type.dtype();
    const DType to = step.type.dtype();
    if (step.AsCall(Op::kDequantize) != nullptr) return ByteWidth(from) < 4;
    if (IsFloat(to)) return did_before;
    const bool widens =
        (step.AsCall(Op::kSubtractZero) != nullptr || step.AsCall(Op::kCast) != nullptr) &&
        IsByte(from);
    return ByteWidth(to) > 1 && (widens || (did_before && !IsFloat(from)));
  }

  // Walks on through the anchor's users in order. Wherever all paths meet, the group may end.
  void TakeEpilogue(ValueId anchor) {
    std::priority_queue<ValueId, std::vector<ValueId>, std::greater<>> waiting;
    std::vector<ValueId> walked = {anchor};
    size_t taken = 1;
    bool has_widened = false;  // If so, ending here would store more in the place of bytes.
    while (walked.size() < kLargestGroup && users_[walked.back()].size() < kLargestGroup) {
      for (const ValueId user : users_[walked.back()]) waiting.push(user);
      if (waiting.empty()) break;
      const ValueId next = waiting.top();
      while (!waiting.empty() && waiting.top() == next) waiting.pop();
      if (!IsFree(next)) break;
      if (IsElementwise(next) ? SizeOf(next) != SizeOf(anchor) : !IsPassable(next)) break;
      walked.push_back(next);
      has_widened = HoldsWidenedBytes(function_[next], has_widened);
      if (waiting.empty() && IsElementwise(next) && !has_widened) taken = walked.size();
    }
    walked.resize(taken);
    for (const ValueId member : walked) Add(member, walked.back());
  }

  std::optional<Link> FindLink(ValueId member) const {
    Link link{.root = root_[member]};
    for (ValueId value = link.root; link.reshapes.size() < kLargestGroup;) {
      if (users_[value].size() != 1 || users_[value][0] == function_.size()) break;
      const ValueId user = users_[value][0];
      if (IsAnchor(function_[user]) && function_[user].operands[0] == value) {
        link.anchor = user;
        return link;
      }
      const std::optional<ValueView>& view = views_[user];
      const bool keeps_places = view ? view->IsReshape() && view->KeepsAxesApart()
                                     : IsBorderOfZeroPoints(function_[user]);
      if (!IsFree(user) || !keeps_places) break;
      link.reshapes.push_back(value = user);
    }
    return std::nullopt;
  }

  // Joins all the groups along a chain of links, unless that would be too large.
  void Join(const std::vector<Link>& chain) {
    const ValueId last = root_[chain.back().anchor];
    size_t size = members_[last].size();
    for (const Link& link : chain) size += members_[link.root].size() + link.reshapes.size();
    if (size > kLargestGroup) return;
    for (const Link& link : chain) {
      for (const ValueId member : std::exchange(members_[link.root], {})) Add(member, last);
      for (const ValueId reshape : link.reshapes) Add(reshape, last);
    }
  }

  // Scores, softmax and the weighted sum: the scores need never be stored whole.
  void JoinAttention(ValueId product) {
    const auto is_constant = [&](ValueId value) {
      return ConstantOf(function_[value]) != nullptr ||
             function_[value].AsCall(Op::kFromPanels) != nullptr;
    };
    if (std::ranges::any_of(function_[product].operands, is_constant)) return;
    const std::optional<Link> scores = FindLink(product);
    if (!scores || function_[scores->anchor].AsCall(Op::kSoftmax) == nullptr) return;
    const std::optional<Link> weights = FindLink(scores->anchor);
    if (weights && IsCallOf(function_[weights->anchor], ops::OpFamily::kProduct)) {
      Join({*scores, *weights});
    }
  }

  // A window over single channels does little for each element it reads, so it should find them
  // still in the cache.
  void JoinWindow(ValueId convolution) {
    const std::optional<Link> link = FindLink(convolution);
    if (!link) return;
    const Binding& window = function_[link->anchor];
    if (IsWindowedPool(window) ||
        (IsDepthwise(function_, window) && !IsDepthwise(function_, function_[convolution]))) {
      Join({*link});
    }
  }

  // Such as where a resize reads, which is dearer to work out than to look up.
  bool IsTableOfPlaces(ValueId value) const {
    const Binding& binding = function_[value];
    return binding.AsCall(Op::kCast) != nullptr && binding.type.HasOpenSize() &&
           function_[binding.operands[0]].type.dtype() == DType::kFloat64 &&
           SizeOf(users_[value][0]) != SizeOf(value);
  }

  // The group that holds all of a value's users and can take it, if any.
  ValueId ConsumerGroup(ValueId value) const {
    const ValueId root = users_[value].empty() ? kNone : root_[users_[value][0]];
    if (root == kNone || IsRoutine(root) || members_[root].size() >= kLargestGroup) return kNone;
    bool is_broadcast = false;
    for (const ValueId user : users_[value]) {
      if (root_[user] != root) return kNone;
      is_broadcast |= IsElementwise(user) && SizeOf(user) != SizeOf(value) && SizeOf(user) != 0;
    }
    if (IsTableOfPlaces(value)) return kNone;
    // Small tensors such as masks stay outside the loops that reuse them.
    const auto is_anchor = [&](ValueId member) { return IsAnchor(function_[member]); };
    return is_broadcast && std::ranges::any_of(members_[root], is_anchor) ? kNone : root;
  }

  // What followed no anchor goes before its consumer, or else starts a group.
  void JoinConsumer(ValueId value) {
    const CallNode* call = function_[value].As<CallNode>();
    if (call == nullptr || IsConcatenation(function_[value]) || !IsFree(value)) return;
    const ValueId root = ConsumerGroup(value);
    if (!views_[value]) {
      Add(value, root == kNone ? value : root);
    } else if (root != kNone && IsPassable(value)) {
      Add(value, root);
    }
  }

  const Function& function_;
  std::vector<std::vector<ValueId>> users_;
  std::vector<std::optional<ValueView>> views_;
  std::vector<ValueId> root_;  // Of each value's group. The last entry stands for the caller.
  std::vector<std::vector<ValueId>> members_;
};

}  // namespace

bool IsAnchor(const Binding& binding) {
  return std::ranges::any_of(
      std::initializer_list<ops::OpFamily>{ops::OpFamily::kProduct, ops::OpFamily::kConvolution,
                                           ops::OpFamily::kPool, ops::OpFamily::kReduction,
                                           ops::OpFamily::kNormalization, ops::OpFamily::kRoutine,
                                           ops::OpFamily::kComposite},
      [&](ops::OpFamily family) { return IsCallOf(binding, family); });
}

Groups FormGroups(const Function& function, bool saves_memory) {
  return Grouper(function).Run(saves_memory);
}

}  // namespace hone::passes
