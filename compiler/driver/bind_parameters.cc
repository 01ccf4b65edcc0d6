#include "compiler/driver/bind_parameters.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "compiler/driver/host_memory.h"
#include "support/random.h"
#include "support/status.h"

namespace hone::driver {

absl::StatusOr<Function> BindParameters(Function function, const ParameterValues& values) {
  const auto count = static_cast<ValueId>(function.parameters().size());
  std::vector<ValueId> kept;
  std::vector<ValueId> bound;
  for (ValueId id = 0; id < count; ++id) {
    Binding& parameter = function.bindings[id];
    const auto value = values.find(parameter.As<ParameterNode>()->name);
    if (value == values.end()) {
      kept.push_back(id);
      continue;
    }
    if (const Type given = Type::Of(value->second); !Matches(given, parameter.type)) {
      return InvalidError("'", value->first, "' is ", ToString(given), ", but the model takes ",
                          ToString(parameter.type));
    }
    parameter.node = ConstantNode{value->second};
    parameter.type = Type::Of(value->second);
    bound.push_back(id);
  }

  // Parameters must come first.
  std::vector<ValueId> order = std::move(kept);
  order.insert(order.end(), bound.begin(), bound.end());
  std::vector<ValueId> new_ids(count);
  std::vector<Binding> leading;
  for (const ValueId id : order) {
    new_ids[id] = static_cast<ValueId>(leading.size());
    leading.push_back(std::move(function.bindings[id]));
  }
  std::ranges::move(leading, function.bindings.begin());
  const auto renumber = [&](ValueId& id) { id = id < count ? new_ids[id] : id; };
  for (Binding& binding : function.bindings) std::ranges::for_each(binding.operands, renumber);
  renumber(function.result);
  return function;
}

absl::StatusOr<Array> RandomWeights(const Type& type, uint64_t seed) {
  const Shape& shape = type.shape();
  const int64_t size = ElementCount(shape);
  HONE_RETURN_IF_ERROR(CheckFitsInMemory(size * ByteWidth(type.dtype())));
  Random random(seed);
  if (!IsFloat(type.dtype()) || size == 0) return RandomArray(type.dtype(), shape, random);

  // Whatever the layout, a filter's output channels are its first axis or its last. A tensor with
  // nothing else to it may be a variance, so that is positive.
  const int64_t fan_in = shape.empty() ? 1 : size / std::max(shape.front(), shape.back());
  const double bound = std::sqrt(3.0 / static_cast<double>(fan_in));
  Array weights(type.dtype(), shape);
  for (int64_t i = 0; i < size; ++i) {
    weights.SetFloat(i, fan_in == 1 ? random.Uniform(0.5, 1) : random.Uniform(-bound, bound));
  }
  return weights;
}

}  // namespace hone::driver
