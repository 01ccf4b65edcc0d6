#include "compiler/frontend/tflite/call.h"

#include <array>
#include <cmath>

#include "compiler/frontend/formulas/statistics.h"
#include "compiler/frontend/tflite/integers.h"

namespace hone::frontend::tflite {

Term LiteCall::In(int index) {
  const std::optional<TypedValue> value = index < input_count() ? inputs_[index] : std::nullopt;
  if (!value) throw Refusal(InvalidError("it lacks input ", index));
  return Of(*value);
}

Term LiteCall::Real(int index) {
  const Term x = In(index);
  return input(index).IsQuantized() && IsInteger(x->dtype()) ? ToReals(x, input(index).scaling)
                                                             : Widened(x);
}

std::vector<Term> LiteCall::AllInputs() {
  std::vector<Term> all = {In(0)};
  for (int index = 1; index < input_count(); ++index) all.push_back(In(index));
  return all;
}

Ints LiteCall::KnownInts(int index) {
  const Sizes sizes = SizeList(index);
  RefuseIf(!sizes.IsFixed(), "an input ", index, " that only the run knows");
  return sizes.values();
}

Sizes LiteCall::SizeList(int index) {
  const Term list = In(index);
  Expect(IsInteger(list->dtype()), "its input ", index, " must be integers");
  if (list->sizes().Product() == 0) return {};
  if (!known().IsAtHand(list->id)) return Must(SizesOfTensor(*list));
  const Array array = Must(known().Evaluate(list->id));
  Sizes sizes;
  for (int64_t i = 0; i < array.size(); ++i) sizes.emplace_back(array.GetInt(i));
  return sizes;
}

std::pair<double, double> BoundsOf(int activation) {
  constexpr auto kBounds = std::to_array<std::pair<double, double>>(
      {{-HUGE_VAL, HUGE_VAL}, {0, HUGE_VAL}, {-1, 1}, {0, 6}});
  RefuseIf(activation < 0 || activation >= std::ssize(kBounds), "the fused activation ",
           activation);
  return kBounds[activation];
}

Term Activated(const Term& x, int activation) {
  enum : uint8_t { kNone, kRelu, kTanh = 4 };
  if (activation == kNone) return x;
  if (activation == kRelu || activation == kTanh)
    return x.Apply(activation == kRelu ? Op::kRelu : Op::kTanh);
  const auto [low, high] = BoundsOf(activation);
  return x.Clamp(low, high);
}

}  // namespace hone::frontend::tflite
