#include "compiler/driver/vm/typical_sizes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/passes/rewriting.h"
#include "support/status.h"

namespace hone::driver {
namespace {

// A layer with fewer rows gets tiles and tasks that suit nothing larger.
constexpr int64_t kFewestRows = 64;
constexpr int64_t kWantedRows = 128;
// An image with fewer fits in a cache, as real ones do not.
constexpr int64_t kFewestPixels = 8192;
constexpr int64_t kLargestScale = 1 << 12;

// A size of 1 is taken for a batch, which stays.
int64_t Scaled(int64_t size, int64_t scale) { return size == 1 ? 1 : size * scale; }

std::vector<int64_t> SymbolValues(const SymbolTable& symbols, const Function& segment,
                                  const passes::SizeAssumptions& assumed, int64_t scale) {
  std::vector<int64_t> values;
  for (const SymbolSource& source : symbols.sources) {
    if (source.kind == SymbolSource::Kind::kDimension) {
      const int64_t size = assumed.typical_shapes[source.input][source.place];
      const bool is_open = segment[source.input].type.shape()[source.place] == kOpenSize;
      values.push_back(is_open ? Scaled(size, scale) : size);
    } else {
      values.push_back(source.kind == SymbolSource::Kind::kElement
                           ? assumed.typical_element * scale
                           : EvaluateExtent(source.formula, values));
    }
  }
  return values;
}

// A product or a convolution with fixed weights, whose rows grow with the sizes.
struct Layer {
  Sizes growing;
  double work = 0;  // At the largest scale.

  double RowsAt(std::span<const int64_t> symbols) const {
    double rows = 1;
    for (const Size& size : growing)
      rows *= static_cast<double>(std::max<int64_t>(EvaluateExtent(size, symbols), 0));
    return rows;
  }
};

// By rising number of rows, and without the first few if they hardly matter.
std::vector<Layer> FindLayers(const Function& function, std::span<const int64_t> largest) {
  std::vector<Layer> layers;
  double total = 0;
  for (const Binding& binding : function.bindings) {
    if ((!passes::IsCallOf(binding, ops::OpFamily::kConvolution) &&
         !passes::IsCallOf(binding, ops::OpFamily::kProduct) &&
         binding.AsCall(Op::kDenseBlocks) == nullptr) ||
        function[binding.operands[1]].type.HasOpenSize()) {
      continue;
    }
    Layer layer{binding.type.sizes()};
    std::erase_if(layer.growing, [&](const Size& size) {
      return size.IsFixed() || EvaluateExtent(size, largest) < kWantedRows;
    });
    if (layer.growing.empty()) continue;
    total += layer.work =
        layer.RowsAt(largest) *
        static_cast<double>(ElementCount(function[binding.operands[1]].type.shape()));
    layers.push_back(std::move(layer));
  }
  std::ranges::stable_sort(layers, {}, [&](const Layer& layer) { return layer.RowsAt(largest); });
  constexpr double kNegligible = 0.05;
  double left_out = 0;
  std::erase_if(layers,
                [&](const Layer& layer) { return (left_out += layer.work) < kNegligible * total; });
  return layers;
}

// Strides shrink an image or a sound so far that the default sizes leave its last layers a few
// rows, or none. This gives the power of two to multiply those sizes by.
int64_t FindScale(const Function& segment, const passes::SymbolicFunction& symbolic,
                  const passes::SizeAssumptions& assumed) {
  const auto symbols_at = [&](int64_t scale) {
    return SymbolValues(symbolic.symbols, segment, assumed, scale);
  };
  const std::vector<Layer> layers = FindLayers(symbolic.function, symbols_at(kLargestScale));
  const auto is_too_small = [&](int64_t scale) {
    const std::vector<int64_t> symbols = symbols_at(scale);
    return layers.front().RowsAt(symbols) < (scale == 1 ? kFewestRows : kWantedRows) ||
           (layers.back().growing.size() > 1 && layers.back().RowsAt(symbols) < kFewestPixels);
  };
  int64_t scale = 1;
  while (!layers.empty() && scale < kLargestScale && is_too_small(scale)) scale *= 2;
  return scale;
}

}  // namespace

Shape TypicalSizes::ShapeOf(const std::string& name, const Shape& declared) const {
  const auto found = shapes_.find(name);
  const bool fits = found != shapes_.end() && found->second.size() == declared.size();
  Shape shape = TypicalShape(declared);
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    if (declared[axis] == kOpenSize) shape[axis] = found->second[axis];
  }
  return shape;
}

absl::StatusOr<passes::SizeAssumptions> TypicalSizes::Choose(
    const Function& segment, std::span<const std::string> output_names) {
  passes::SizeAssumptions assumed;
  for (const Binding& parameter : segment.parameters()) {
    const auto& [name, size_names] = *parameter.As<ParameterNode>();
    Shape& shape = assumed.typical_shapes.emplace_back(ShapeOf(name, parameter.type.shape()));
    for (size_t axis = 0; axis < size_names.size(); ++axis) {
      if (const auto found = listed_.find(size_names[axis]); found != listed_.end())
        shape[axis] = found->second;
    }
  }
  HONE_ASSIGN_OR_RETURN(const passes::SymbolicFunction symbolic,
                        passes::AssignSymbols(segment, assumed));
  const int64_t scale = listed_.empty() ? FindScale(segment, symbolic, assumed) : 1;
  const std::vector<int64_t> values = SymbolValues(symbolic.symbols, segment, assumed, scale);
  for (size_t k = 0; const Type& output : symbolic.function.result_type().Leaves()) {
    Shape& shape = shapes_[output_names[k++]] = {};
    constexpr int64_t kLargest = 1 << 20;
    for (const Size& size : output.sizes())
      shape.push_back(std::clamp<int64_t>(EvaluateExtent(size, values), 1, kLargest));
  }
  assumed.typical_element *= scale;
  for (size_t input = 0; const Binding& parameter : segment.parameters()) {
    Shape& shape = assumed.typical_shapes[input++];
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (parameter.type.shape()[axis] == kOpenSize) shape[axis] = Scaled(shape[axis], scale);
    }
    shapes_[parameter.As<ParameterNode>()->name] = shape;
  }
  return assumed;
}

}  // namespace hone::driver
