#include "compiler/passes/rewrites/use_panels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "compiler/passes/rewriting.h"
#include "compiler/tensor/integer_math.h"
#include "compiler/tensor/panels.h"
#include "support/status.h"

namespace hone::passes {
namespace {

// A matrix, which holds [rows, columns] or, if it is transposed, the reverse.
struct Matrix {
  const Array& array;
  bool is_transposed = false;

  int64_t rows() const { return array.shape()[is_transposed ? 1 : 0]; }
  int64_t columns() const { return array.shape()[is_transposed ? 0 : 1]; }
  template <typename T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(array.data()), static_cast<size_t>(array.size())};
  }
};

// The float16 that has the value of these bits of a float32, if it is finite and there is one.
std::optional<uint16_t> ExactHalf(uint32_t bits) {
  constexpr float kLargest = 65504;
  constexpr float kLeastNormal = 0x1p-14F;
  const float size = std::abs(std::bit_cast<float>(bits));
  const uint32_t sign = (bits >> 16U) & 0x8000U;
  if (size < kLeastNormal) {
    const auto steps = static_cast<uint32_t>(size * 0x1p24F);
    return static_cast<float>(steps) == size * 0x1p24F ? std::optional<uint16_t>(sign | steps)
                                                       : std::nullopt;
  }
  if (!(size <= kLargest) || bits % (1U << 13U) != 0) return std::nullopt;
  constexpr uint32_t kBiases = (127 - 15) << 10U;
  return sign | ((std::bit_cast<uint32_t>(size) >> 13U) - kBiases);
}

DType NarrowestType(const Matrix& matrix) {
  if (matrix.array.type() != DType::kFloat32) return matrix.array.type();
  const std::span<const uint32_t> all = matrix.elements<uint32_t>();
  if (std::ranges::all_of(all, [](uint32_t bits) { return bits % (1U << 16U) == 0; }))
    return DType::kBFloat16;
  return std::ranges::all_of(all, [](uint32_t bits) { return ExactHalf(bits).has_value(); })
             ? DType::kFloat16
             : DType::kFloat32;
}

template <typename From>
Array LayOut(const Matrix& matrix, DType type, auto convert) {
  const int64_t rows = matrix.rows();
  const int64_t columns = matrix.columns();
  Array panels(type, {CeilDivInt(rows, kPanelWidth), columns, kPanelWidth});
  const std::span<const From> from = matrix.elements<From>();
  const auto [down, across] =
      matrix.is_transposed ? std::pair(int64_t{1}, rows) : std::pair(columns, int64_t{1});
  auto* to = reinterpret_cast<decltype(convert(From()))*>(panels.mutable_data());
  for (int64_t first = 0; first < rows; first += kPanelWidth) {
    for (int64_t column = 0; column < columns; ++column, to += kPanelWidth) {
      for (int64_t lane = 0; lane < std::min(kPanelWidth, rows - first); ++lane)
        to[lane] = convert(from[(first + lane) * down + column * across]);
    }
  }
  return panels;
}

Array PanelsOf(const Matrix& matrix) {
  const DType type = NarrowestType(matrix);
  if (type != matrix.array.type()) {
    return LayOut<uint32_t>(matrix, type, [type](uint32_t bits) -> uint16_t {
      return type == DType::kBFloat16 ? bits >> 16U : ExactHalf(bits).value_or(0);
    });
  }
  const auto same = [](auto element) { return element; };
  switch (ByteWidth(type)) {
    case 1:
      return LayOut<uint8_t>(matrix, type, same);
    case 2:
      return LayOut<uint16_t>(matrix, type, same);
    case 4:
      return LayOut<uint32_t>(matrix, type, same);
    default:
      return LayOut<uint64_t>(matrix, type, same);
  }
}

class PanelWriter {
 public:
  PanelWriter(const Function& function, bool for_all) : function_(function) {
    for (ValueId value = 0; value < function.size(); ++value) {
      const Binding& binding = function[value];
      if (binding.AsCall(Op::kMatmul) != nullptr) ConsiderProduct(value, for_all);
      if (binding.AsCall(Op::kDenseBlocks) == nullptr) continue;
      for (size_t operand = 1; operand < binding.operands.size(); ++operand) {
        if (IsMatrix(binding.operands[operand])) Add({value, operand}, /*is_transposed=*/false);
      }
    }
    for (ValueId value = 0; !uses_.empty() && value < function.size(); ++value) {
      const CallNode* take = function[value].AsCall(Op::kTake);
      if (take != nullptr && take->attributes["axis"] == 0) ConsiderTable(value);
    }
  }

  absl::StatusOr<Function> Write() const {
    if (uses_.empty()) return function_;
    return ops::RewriteFunction(
        function_,
        [&](ops::GraphBuilder& builder, Binding binding, ValueId old) -> absl::StatusOr<ValueId> {
          // Each use gets a call of its own, which then joins its user's kernel.
          for (size_t operand = 0; operand < binding.operands.size(); ++operand) {
            const auto use = uses_.find({old, operand});
            if (use == uses_.end()) continue;
            const Matrix matrix = MatrixOf(use->second);
            HONE_ASSIGN_OR_RETURN(
                binding.operands[operand],
                builder.Call(Op::kFromPanels, {builder.Constant(panels_.at(use->second))},
                             {{"rows", matrix.rows()},
                              {"transposed", matrix.is_transposed},
                              {"dtype", matrix.array.type()}}));
          }
          return builder.Add(std::move(binding));
        });
  }

 private:
  using Use = std::pair<ValueId, size_t>;   // A call, and its operand.
  using Source = std::pair<ValueId, bool>;  // A constant, and whether it is transposed.

  bool IsMatrix(ValueId value) const {
    const Array* constant = ConstantOf(function_[value]);
    return constant != nullptr && constant->shape().size() == 2 && constant->size() > 0;
  }
  Matrix MatrixOf(const Source& source) const {
    return {*ConstantOf(function_[source.first]), source.second};
  }

  void Add(const Use& use, bool is_transposed) {
    const Source source = {function_[use.first].operands[use.second], is_transposed};
    if (MatrixOf(source).rows() <= kPanelWidth) return;
    if (!panels_.contains(source)) panels_[source] = PanelsOf(MatrixOf(source));
    uses_[use] = source;
  }

  void ConsiderProduct(ValueId value, bool for_all) {
    constexpr int64_t kFewRows = 4;
    constexpr int64_t kManyWeights = int64_t{1} << 16U;
    const Binding& product = function_[value];
    if (!IsMatrix(product.operands[1]) || product.type.dtype() != DType::kFloat32) return;
    const Matrix weights = MatrixOf(
        {product.operands[1], !product.As<CallNode>()->attributes["transpose_b"].AsBool()});
    if (weights.array.type() != DType::kFloat32) return;
    if (for_all ||
        (product.type.sizes().Product().IsAtMost(kFewRows * weights.rows()) &&
         weights.array.size() >= kManyWeights && NarrowestType(weights) != DType::kFloat32))
      Add({value, 1}, weights.is_transposed);
  }

  void ConsiderTable(ValueId take) {
    const Source table = {function_[take].operands[0], false};
    if (!IsMatrix(table.first)) return;
    const Matrix matrix = MatrixOf(table);
    std::optional<Array> own;
    for (const auto& [source, panels] : panels_) {
      const Matrix other = MatrixOf(source);
      if (other.rows() != matrix.rows() || other.columns() != matrix.columns()) continue;
      if (!own) own = PanelsOf(matrix);
      if (*own != panels) continue;
      panels_.emplace(table, panels);
      uses_[{take, 0}] = table;
      return;
    }
  }

  const Function& function_;
  std::map<Source, Array> panels_;
  std::map<Use, Source> uses_;
};

}  // namespace

absl::StatusOr<Function> UsePanels(const Function& function, bool for_all) {
  return PanelWriter(function, for_all).Write();
}

}  // namespace hone::passes
