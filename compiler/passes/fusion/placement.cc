#include "compiler/passes/fusion/placement.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "compiler/passes/constant_pool.h"
#include "compiler/passes/rewriting.h"

namespace hone::passes {
namespace {

// Longer chains of views end in a copy. Optimize leaves none.
constexpr int kLongestViewChain = 16;

// The recursion is bounded by kMaxTupleDepth.
void CollectTensors(const Function& function, ValueId value, std::vector<ValueId>& tensors) {
  if (function[value].type.IsTensor()) {
    tensors.push_back(value);
    return;
  }
  for (const ValueId field : function[value].operands) CollectTensors(function, field, tensors);
}

bool HasContiguousRows(const StridedLayout& layout) {
  for (size_t axis = layout.shape.size(); axis-- > 0;) {
    if (layout.shape[axis] != 1 && layout.shape[axis] != 0) return layout.strides[axis] == 1;
  }
  return true;
}

// Users first state where they want their operands, and the kernels that produce these write
// straight there if they can. Then whatever is not where it is wanted gets copied.
class Placer {
 public:
  Placer(const Function& function, const Groups& groups)
      : function_(function),
        groups_(groups),
        uses_(CountUses(function)),
        is_inner_(function.size()),
        granted_(function.size()) {
    placement_.places.resize(function.size());
    CollectTensors(function, function.result, outputs_);
    for (ValueId root = 0; root < function.size(); ++root) {
      for (const ValueId member : groups.members[root]) is_inner_[member] = member != root;
    }
  }

  Placement Run() && {
    for (int k = 0; k < std::ssize(outputs_); ++k) Request(outputs_[k], OutputPlace(k));
    const std::vector<bool> blocked = FindBlockedReshapes();
    for (ValueId value = function_.size() - 1; value >= 0; --value) {
      const std::vector<ValueId>& operands = function_[value].operands;
      if (blocked[value] && Request(operands[0], NextIntermediate(operands[0]))) {
        Allocate(operands[0]);
      }
      if (!IsConcatenation(value)) continue;
      placement_.places[value] = GrantedOrNew(value);
      const std::vector<Place> parts = PartsOf(value);
      for (size_t part = 0; part < parts.size(); ++part) Request(operands[part], parts[part]);
    }

    for (ValueId value = 0; value < function_.size(); ++value) {
      if (!is_inner_[value] && function_[value].type.IsTensor()) Settle(value);
    }
    for (int k = 0; k < std::ssize(outputs_); ++k)
      Deliver(outputs_[k], OutputPlace(k), outputs_[k]);
    return std::move(placement_);
  }

 private:
  const Sizes& ShapeOf(ValueId value) const { return function_[value].type.sizes(); }
  bool IsRoot(ValueId value) const { return !groups_.members[value].empty(); }
  bool IsConcatenation(ValueId value) const { return passes::IsConcatenation(function_[value]); }

  Place Dense(StorageKind kind, size_t index, ValueId value) const {
    return {.kind = kind, .index = static_cast<int>(index), .layout = DenseLayout(ShapeOf(value))};
  }
  Place OutputPlace(int k) const { return Dense(StorageKind::kOutput, k, outputs_[k]); }
  Place NextIntermediate(ValueId value) const {
    return Dense(StorageKind::kIntermediate, placement_.intermediate_bytes.size(), value);
  }
  Place Allocate(ValueId value) {
    Place place = NextIntermediate(value);
    placement_.intermediate_bytes.push_back(ShapeOf(value).Product() *
                                            ByteWidth(function_[value].type.dtype()));
    return place;
  }
  Place GrantedOrNew(ValueId value) {
    const std::optional<Place>& granted = granted_[value];
    return granted ? *granted : Allocate(value);
  }

  // The reshapes that strides could not express, if every kernel wrote densely.
  std::vector<bool> FindBlockedReshapes() const {
    std::vector<bool> blocked(function_.size());
    std::vector<std::optional<StridedLayout>> layouts(function_.size());
    for (ValueId value = 0; value < function_.size(); ++value) {
      const std::optional<ValueView>& view = groups_.views[value];
      if (!view || is_inner_[value]) continue;
      const ValueId operand = function_[value].operands[0];
      layouts[value] = view->Apply(layouts[operand].value_or(DenseLayout(ShapeOf(operand))));
      blocked[value] = !layouts[value].has_value();
    }
    return blocked;
  }

  std::vector<Place> PartsOf(ValueId concatenation) const {
    const Binding& binding = function_[concatenation];
    const CallNode* call = binding.AsCall(Op::kConcatenate);
    const int64_t joined = call != nullptr ? call->attributes["axis"].AsInt() : 0;
    const Place& whole = placement_.places[concatenation];
    std::vector<Place> parts;
    Size begin = 0;
    for (const ValueId operand : binding.operands) {
      StridedLayout& layout = parts.emplace_back(whole).layout;
      layout.shape = ShapeOf(operand);
      layout.offset += begin * layout.strides[joined];
      if (layout.shape[joined] == 1) layout.strides[joined] = 0;
      begin += layout.shape[joined];
    }
    return parts;
  }

  // Asks the producer of `value` to write it at `place`. The first request wins.
  bool Request(ValueId value, Place place) {
    if (ShapeOf(value).Product() == 0) return false;
    bool is_shared = uses_[value] > 1;
    for (int step = 0; step < kLongestViewChain; ++step) {
      const std::optional<ValueView>& view = groups_.views[value];
      if (!view) break;
      std::optional<StridedLayout> layout = view->Invert(place.layout);
      if (!layout) return false;
      place.layout = *std::move(layout);
      value = function_[value].operands[0];
      is_shared |= uses_[value] > 1;
    }
    if (granted_[value] || !(IsRoot(value) || IsConcatenation(value))) return false;
    // One copy costs less than making the other users gather their rows.
    // And a routine cannot turn its loops round to suit.
    if ((is_shared || IsCallOf(function_[value], ops::OpFamily::kRoutine)) &&
        !HasContiguousRows(place.layout))
      return false;
    granted_[value] = std::move(place);
    return true;
  }

  void Emit(ValueStore store) {
    if (ShapeOf(store.value).Product() != 0) placement_.stores.push_back(std::move(store));
  }

  void Deliver(ValueId value, const Place& place, ValueId user) {
    if (placement_.places[value] == place) return;
    Emit({.value = value, .destination = place, .copy_for = user});
  }

  Place PlaceView(ValueId value, const ValueView& view) {
    const ValueId operand = function_[value].operands[0];
    Place place = placement_.places[operand];
    if (std::optional<StridedLayout> layout = view.Apply(place.layout)) {
      place.layout = *std::move(layout);
      return place;
    }
    place = Allocate(operand);
    Deliver(operand, place, value);
    place.layout = DenseLayout(ShapeOf(value));
    return place;
  }

  // The VM, which runs all that has open sizes, then sees to the first rows.
  bool ExtendsInput(ValueId value) const {
    const Binding& binding = function_[value];
    const Place& place = placement_.places[value];
    return binding.AsCall(Op::kAppend) != nullptr &&
           function_[binding.operands[0]].As<ParameterNode>() != nullptr &&
           !ShapeOf(binding.operands[0])[0].IsFixed() && place.kind == StorageKind::kOutput &&
           outputs_[place.index] == value;
  }

  void Settle(ValueId value) {
    const Binding& binding = function_[value];
    Place& place = placement_.places[value];
    if (binding.As<ParameterNode>() != nullptr) {
      place = Dense(StorageKind::kInput, value, value);
    } else if (const Array* constant = ConstantOf(binding)) {
      place = Dense(StorageKind::kConstant, constants_.Add(*constant), value);
    } else if (const std::optional<ValueView>& view = groups_.views[value]) {
      place = PlaceView(value, *view);
    } else if (IsConcatenation(value)) {
      const std::vector<Place> parts = PartsOf(value);
      const bool extends = ExtendsInput(value);
      if (extends) placement_.extended_inputs[place.index] = binding.operands[0];
      for (size_t part = extends ? 1 : 0; part < parts.size(); ++part) {
        Deliver(binding.operands[part], parts[part], value);
      }
    } else {
      place = GrantedOrNew(value);
      Emit({.value = value, .destination = place});
    }
  }

  const Function& function_;
  const Groups& groups_;
  std::vector<int> uses_;
  std::vector<ValueId> outputs_;
  std::vector<bool> is_inner_;  // In a group, and not its root.
  std::vector<std::optional<Place>> granted_;
  Placement placement_;
  ConstantPool constants_{placement_.constants};
};

}  // namespace

Placement PlaceValues(const Function& function, const Groups& groups) {
  return Placer(function, groups).Run();
}

}  // namespace hone::passes
