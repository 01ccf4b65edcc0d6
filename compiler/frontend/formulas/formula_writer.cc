#include "compiler/frontend/formulas/formula_writer.h"

#include <optional>

#include "support/status.h"

namespace hone::frontend {

absl::StatusOr<Sizes> FormulaWriter::SizesOfTensor(const TypedValue& tensor) {
  if (std::optional<Sizes> elements = known().ElementsOf(tensor.id)) return *std::move(elements);
  if (builder()[tensor.id].AsCall(Op::kConcatenate) == nullptr || tensor.rank() != 1 ||
      tensor.type.HasOpenSize())
    return SizesIn(tensor);
  // Some parts may be known though others are not.
  Sizes sizes;
  for (const ValueId part : std::vector(builder()[tensor.id].operands)) {
    const std::optional<Sizes> elements = known().ElementsOf(part);
    HONE_ASSIGN_OR_RETURN(const Sizes more,
                          elements ? *elements : SizesIn(TypedValue{part, builder().TypeOf(part)}));
    sizes.insert(sizes.end(), more.begin(), more.end());
  }
  return sizes;
}

}  // namespace hone::frontend
