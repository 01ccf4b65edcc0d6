// Weights of a few bits each, whose blocks have scales of their own.

#include <algorithm>

#include "compiler/ops/quantization.h"
#include "support/status.h"

namespace hone::ops {
namespace {

// The operands from `first` on: rows of words, their blocks' scales, and perhaps their zeros.
class BlockedRows {
 public:
  static absl::StatusOr<BlockedRows> Read(OpCall& call, size_t first, int64_t depth) {
    BlockedRows rows(call.operands().subspan(first));
    HONE_ASSIGN_OR_RETURN(rows.bits_, call.Int("bits"));
    HONE_ASSIGN_OR_RETURN(rows.block_, call.Int("block_size"));
    if (rows.bits_ != 2 && rows.bits_ != 4 && rows.bits_ != 8)
      return InvalidError("attribute bits must be 2, 4 or 8");
    if (rows.block_ < 1 || depth < 1) return InvalidError("block_size and depth must be positive");
    if (call[first].type != DType::kUInt32)
      return InvalidError("operand ", first + 1, " must be uint32");
    HONE_RETURN_IF_ERROR(call.ExpectRank(first, 2));
    HONE_RETURN_IF_ERROR(call.ExpectType(first + 1, Domain::kFloats));
    if (!call.checks().AtMost(CeilDiv(Size(depth), rows.in_word()), call.shape(first)[1]))
      return InvalidError("its words hold fewer than ", depth, " elements");
    for (size_t k = first + 1; k < call.operands().size(); ++k) {
      HONE_RETURN_IF_ERROR(
          call.ExpectShape(k, {call.shape(first)[0], CeilDiv(Size(depth), rows.block_)}));
    }
    return rows;
  }

  int64_t bits() const { return bits_; }
  int64_t block() const { return block_; }
  int64_t in_word() const { return 32 / bits_; }
  const Expr& count() const { return parts_[0].shape[0]; }
  bool HasZeros() const { return parts_.size() == 3; }
  int64_t MidRange() const { return int64_t{1} << (bits_ - 1); }

  Expr Field(const Expr& row, const Expr& word, const Expr& shift) const {
    const Expr shifted =
        Binary(ExprKind::kShiftRight, parts_[0]({row, word}), Cast(DType::kUInt32, shift));
    return Cast(DType::kInt32, And(shifted, (int64_t{1} << bits_) - 1));
  }
  Expr Scale(const Expr& row, const Expr& block) const {
    return Cast(DType::kFloat32, parts_[1]({row, block}));
  }
  Expr Zero(const Expr& row, const Expr& block) const {
    return HasZeros() ? Cast(DType::kFloat32, parts_[2]({row, block}))
                      : IntConstant(DType::kFloat32, MidRange());
  }

 private:
  explicit BlockedRows(std::span<const TensorRef> parts) : parts_(parts) {}

  std::span<const TensorRef> parts_;
  int64_t bits_ = 0;
  int64_t block_ = 0;
};

constexpr double kLargestStep = 127;
// The data's blocks. Sums of this many products of bytes and half-bytes fit pairs of 16 bits.
constexpr int64_t kLongestBlock = 32;

Indices Joined(std::span<const Expr> first, std::initializer_list<Expr> last) {
  Indices indices(first.begin(), first.end());
  indices.insert(indices.end(), last);
  return indices;
}

}  // namespace

absl::Status DefineDequantizeBlocks(OpCall& call) {
  HONE_ASSIGN_OR_RETURN(const int64_t depth, call.Int("depth"));
  HONE_ASSIGN_OR_RETURN(const BlockedRows rows, BlockedRows::Read(call, 0, depth));
  return call.Return(call.builder().Compute({rows.count(), depth}, [&](const Indices& i) {
    const Expr block = FloorDiv(i[1], rows.block());
    const Expr field = rows.Field(i[0], FloorDiv(i[1], rows.in_word()),
                                  FloorMod(i[1], rows.in_word()) * rows.bits());
    // A block shares the second product, which leaves one multiply-add for each element.
    const Expr scale = rows.Scale(i[0], block);
    return Fma(Cast(DType::kFloat32, field), scale, -rows.Zero(i[0], block) * scale);
  }));
}

absl::Status DefineDenseBlocks(OpCall& call) {
  const TensorRef& x = call[0];
  if (x.type != DType::kFloat32 || x.rank() == 0)
    return InvalidError("operand 1 must be float32, and no scalar");
  HONE_ASSIGN_OR_RETURN(const int64_t depth, call.Int("depth"));
  if (!call.checks().Equal(call.shape(0).back(), depth))
    return InvalidError("its data has a depth of ", call.shape(0).back(), ", not ", depth);
  HONE_ASSIGN_OR_RETURN(const BlockedRows weights, BlockedRows::Read(call, 1, depth));
  const int64_t length = std::min(weights.block(), kLongestBlock);
  if (length % 16 != 0 || weights.block() % length != 0 || depth % length != 0)
    return InvalidError("block_size must be 16 or a multiple of 32, and so must the depth");

  WorkloadBuilder& builder = call.builder();
  const auto row = [&](const Indices& i) { return std::span(i).first(x.rank() - 1); };
  const Indices blocks = Joined(row(x.shape), {depth / length});
  const auto element = [&](const Indices& block, const Expr& place) {
    return x(Joined(row(block), {block[x.rank() - 1] * length + place}));
  };
  const TensorRef largest = builder.Reduce(
      ExprKind::kMax, blocks, {length},
      [&](const Indices& i, const Indices& r) { return Unary(ExprKind::kAbs, element(i, r[0])); });
  const TensorRef gains = builder.Compute(blocks, [&](const Indices& i) {
    constexpr double kTiny = 1e-35;
    return Constant(x.type, kLargestStep) / Max(largest(i), Constant(x.type, kTiny));
  });
  // Four steps in a row take their weights from the four bytes of a word, at the same bits.
  const int64_t in_byte = 8 / weights.bits();
  const auto byte_of = [](const Expr& step) { return FloorMod(step, 4); };
  const auto field_of = [&](const Expr& step) { return FloorMod(FloorDiv(step, 4), in_byte); };
  const auto word_of = [&](const Expr& step) { return FloorDiv(step, weights.in_word()); };
  const TensorRef steps = builder.Compute(Joined(blocks, {length}), [&](Indices i) {
    const Expr step = i.back();
    i.pop_back();
    const Expr place = word_of(step) * weights.in_word() + byte_of(step) * in_byte + field_of(step);
    return Cast(DType::kInt8, Unary(ExprKind::kRoundEven, element(i, place) * gains(i)));
  });
  const auto step_at = [&](const Indices& i, const Expr& step) {
    return Cast(DType::kInt32, steps(Joined(row(i), {i[x.rank() - 1], step})));
  };
  const TensorRef totals =
      builder.Reduce(ExprKind::kAdd, blocks, {length}, [&](const Indices& i, const Indices& r) {
        return step_at(i, r[0]) * (weights.HasZeros() ? 1 : weights.MidRange());
      });
  const TensorRef sums =
      builder.Reduce(ExprKind::kAdd, Joined(blocks, {weights.count()}), {length},
                     [&](const Indices& i, const Indices& r) {
                       const Expr word = i.end()[-2] * (length / weights.in_word()) + word_of(r[0]);
                       const Expr shift = byte_of(r[0]) * 8 + field_of(r[0]) * weights.bits();
                       return step_at(i, r[0]) * weights.Field(i.back(), word, shift);
                     });
  const TensorRef products = builder.Reduce(
      ExprKind::kAdd, Joined(row(x.shape), {weights.count()}), {depth / length},
      [&](const Indices& i, const Indices& r) {
        const Indices block = Joined(row(i), {r[0]});
        const Expr sum = sums(Joined(block, {i.back()}));
        const Expr own = FloorDiv(r[0], weights.block() / length);
        const Expr centred =
            weights.HasZeros()
                ? Cast(x.type, sum) - weights.Zero(i.back(), own) * Cast(x.type, totals(block))
                : Cast(x.type, sum - totals(block));
        return centred * (largest(block) * weights.Scale(i.back(), own));
      });
  return call.Return(builder.Compute(products.shape, [&](const Indices& i) {
    return products(i) * Constant(x.type, 1 / kLargestStep);
  }));
}

}  // namespace hone::ops
