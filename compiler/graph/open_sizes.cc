#include "compiler/graph/open_sizes.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "support/status.h"

namespace hone {
namespace {

// Many splits and reshapes divide these.
constexpr std::array<int64_t, 2> kSamples = {240, 480};
constexpr size_t kMostPairedSizes = 8;

Type Widen(const Type& a, const Type& b) {
  if (a.kind() != b.kind() || a.rank() != b.rank() || a.fields().size() != b.fields().size())
    return a;
  if (a.IsTuple()) {
    size_t next = 0;
    return a.MapFields([&](const Type& field) { return Widen(field, b.fields()[next++]); });
  }
  Shape shape = a.shape();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (shape[axis] != b.shape()[axis]) shape[axis] = SymbolicDimension(0);
  }
  return Type::Tensor(a.dtype(), shape);
}

}  // namespace

absl::StatusOr<Type> TypeWithOpenSizes(const CallNode& call, std::span<const Type> operands,
                                       CallRule rule) {
  size_t count = 0;
  Ints candidates(kSamples.begin(), kSamples.end());
  for (const Type& operand : operands) {
    for (const int64_t size : operand.shape()) {
      count += IsSymbolic(size) ? 1 : 0;
      if (size > 1 && std::ranges::count(candidates, size) == 0) candidates.push_back(size);
    }
  }
  candidates.push_back(1);

  std::optional<Type> widest;
  absl::Status refusal;
  const auto sample = [&](const Ints& sizes) {
    std::vector<Type> types;
    for (size_t next = 0; const Type& operand : operands) {
      Shape shape = operand.shape();
      for (int64_t& size : shape) size = IsSymbolic(size) ? sizes[next++] : size;
      types.push_back(operand.IsTensor() ? Type::Tensor(operand.dtype(), shape) : operand);
    }
    CallNode copy = call;
    const absl::StatusOr<Type> type = rule(copy, types);
    refusal.Update(type.status());
    if (type.ok()) widest = Widen(widest.value_or(*type), *type);
  };
  // Sizes that must agree can only vary together, so they do so all at once and in pairs.
  for (const int64_t common : candidates) {
    sample(Ints(count, common));
    for (size_t first = 0; first < std::min(count, kMostPairedSizes); ++first) {
      for (size_t second = first; second < std::min(count, kMostPairedSizes); ++second) {
        Ints sizes(count, common);
        sizes[first] = sizes[second] = common == kSamples[0] ? kSamples[1] : kSamples[0];
        sample(sizes);
      }
    }
  }
  if (widest) return *widest;
  return At(
      absl::StrCat("with ", kSamples[0], " for each '?'; --input-shapes gives the real sizes"),
      refusal);
}

}  // namespace hone
