// Causal attention over a cache of keys and values, and that cache's update.

#include <algorithm>
#include <limits>

#include "compiler/ops/accumulation.h"
#include "compiler/ops/families.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/quantization.h"
#include "support/status.h"

namespace hone::ops {
namespace {

absl::Status ExpectStarts(OpCall& call, size_t operand) {
  if (call[operand].type != kIndexType) return InvalidError("the starts must be int64");
  return call.ExpectShape(operand, {call.shape(0)[0]});
}

// A *row* is a query, or with parts, a query and a share of the keys. Its axes are the batch, the
// part if there is one, the group, the head within it and the query.
class AttentionWriter {
 public:
  struct Settings {
    double scale = 1;
    double cap = 0;
    int64_t window = 0;
    int64_t parts = 0;
    bool has_gaps = false;
  };

  AttentionWriter(OpCall& call, const Settings& settings)
      : call_(call),
        builder_(call.builder()),
        settings_(settings),
        keys_(call.shape(1)[2]),
        rows_(call[0].shape.begin(), call[0].shape.end() - 1) {
    if (HasParts()) rows_.insert(rows_.begin() + 1, settings.parts);
  }

  TensorRef Write() {
    const TensorRef scores = Scores();
    const auto over_keys = [&](ExprKind combine, const TensorRef& x) {
      return builder_.Reduce(combine, rows_, {KeysInRow()},
                             [&](const Indices& i, const Indices& r) { return x(With(i, r[0])); });
    };
    const TensorRef peaks = over_keys(ExprKind::kMax, scores);
    // A part may see no key. It then has no weights, where a whole row would have NaN.
    const auto peak = [&](const Indices& i) {
      return HasParts() ? Max(peaks(RowOf(i)), Float(std::numeric_limits<float>::lowest()))
                        : peaks(RowOf(i));
    };
    const TensorRef weights = builder_.Compute(
        scores.shape, [&](const Indices& i) { return Unary(ExprKind::kExp, scores(i) - peak(i)); });
    const TensorRef totals = over_keys(ExprKind::kAdd, weights);
    const auto total = [&](const Indices& row) {
      return HasParts() ? Max(totals(row), Float(1)) : totals(row);
    };
    const TensorRef shares =
        builder_.Compute(rows_, [&](const Indices& row) { return Float(1) / total(row); });
    const Expr depth = call_[2].shape[3];
    const TensorRef sums = builder_.Reduce(
        ExprKind::kAdd, With(rows_, depth), {KeysInRow()}, [&](const Indices& i, const Indices& r) {
          return weights(With(RowOf(i), r[0])) * Cached(2, i, r[0], i.back());
        });
    if (!HasParts())
      return builder_.Compute(sums.shape,
                              [&](const Indices& i) { return sums(i) * shares(RowOf(i)); });
    const TensorRef logarithms = builder_.Compute(
        rows_, [&](const Indices& row) { return peaks(row) + Unary(ExprKind::kLog, total(row)); });
    return builder_.Compute(With(rows_, depth + 1), [&](const Indices& i) {
      const Indices row = RowOf(i);
      return Select(Less(i.back(), depth), sums(With(row, Min(i.back(), depth - 1))) * shares(row),
                    logarithms(row));
    });
  }

 private:
  static Expr Float(double value) { return Constant(DType::kFloat32, value); }
  static Indices With(Indices indices, const Expr& last) {
    indices.push_back(last);
    return indices;
  }
  Indices RowOf(const Indices& i) const { return {i.begin(), i.begin() + std::ssize(rows_)}; }
  bool HasParts() const { return settings_.parts > 0; }

  Size KeysInRow() const {
    constexpr int64_t kWholeVectors = 16;
    return HasParts() ? CeilDiv(keys_, settings_.parts * kWholeVectors) * kWholeVectors : keys_;
  }
  Expr KeyAt(const Indices& row, const Expr& place) const {
    return HasParts() ? row[1] * KeysInRow() + place : place;
  }
  // The last part may reach beyond the keys, where nothing is visible.
  Expr Cached(size_t operand, const Indices& row, const Expr& place, const Expr& element) const {
    const Expr key = HasParts() ? Min(KeyAt(row, place), keys_ - 1) : place;
    return call_[operand]({row[0], row[HasParts() ? 2 : 1], key, element});
  }

  TensorRef Scores() {
    const TensorRef products =
        builder_.Reduce(ExprKind::kAdd, With(rows_, KeysInRow()), {call_[0].shape[4]},
                        [&](const Indices& i, const Indices& r) {
                          Indices query = With(RowOf(i), r[0]);
                          if (HasParts()) query.erase(query.begin() + 1);
                          const Expr key = Cached(1, i, i.back(), r[0]);
                          // The first factor is the one that a tile loads once for its rows.
                          return HasParts() ? key * call_[0](query) : call_[0](query) * key;
                        });
    return builder_.Compute(products.shape, [&](const Indices& i) {
      Expr score = products(i) * Float(settings_.scale / (settings_.cap > 0 ? settings_.cap : 1));
      if (settings_.cap > 0) score = Unary(ExprKind::kTanh, score) * Float(settings_.cap);
      return Select(IsVisible(KeyAt(i, i.back()), i.end()[-2], call_[3]({i[0]})), score,
                    Lowest(DType::kFloat32));
    });
  }

  Expr IsVisible(Expr key, const Expr& query, const Expr& start) const {
    const Expr past = keys_ - call_.shape(0)[3];
    const Expr last = (settings_.has_gaps ? past : Min(start, past)) + query;
    Expr is_visible = LessEqual(key, last);
    if (settings_.has_gaps) {
      is_visible = And(is_visible, Or(Less(key, start), LessEqual(past, key)));
      key = Select(Less(key, past), key + (past - start), key);
    }
    return settings_.window > 0 ? And(is_visible, Less(last - settings_.window, key)) : is_visible;
  }

  OpCall& call_;
  WorkloadBuilder& builder_;
  Settings settings_;
  Size keys_;
  std::vector<Expr> rows_;
};

}  // namespace

absl::Status DefineCausalAttention(OpCall& call) {
  for (size_t k = 0; k < 3; ++k) {
    HONE_RETURN_IF_ERROR(call.ExpectRank(k, k == 0 ? 5 : 4));
    if (call[k].type != DType::kFloat32) return InvalidError("operand ", k + 1, " must be float32");
  }
  const Sizes queries = call.shape(0);
  const Size keys = call.shape(1)[2];
  HONE_RETURN_IF_ERROR(call.ExpectShape(1, {queries[0], queries[1], keys, queries[4]}));
  HONE_RETURN_IF_ERROR(call.ExpectShape(2, {queries[0], queries[1], keys, call.shape(2)[3]}));
  HONE_RETURN_IF_ERROR(ExpectStarts(call, 3));
  if (!call.checks().AtMost(queries[3], keys)) return InvalidError("it has more queries than keys");
  AttentionWriter::Settings settings;
  HONE_ASSIGN_OR_RETURN(settings.scale, call.Float("scale"));
  HONE_ASSIGN_OR_RETURN(settings.cap, call.Float("softcap", 0));
  HONE_ASSIGN_OR_RETURN(settings.window, call.Int("window", 0));
  HONE_ASSIGN_OR_RETURN(settings.parts, call.Int("parts", 0));
  HONE_ASSIGN_OR_RETURN(settings.has_gaps, call.Bool("gaps", false));
  if (std::min(settings.window, settings.parts) < 0 ||
      std::max(settings.window, settings.parts) > kMaxElements)
    return InvalidError("its window or its number of parts is out of range");
  if (settings.parts > 0 && !call.checks().AtMost(1, call.shape(2)[3]))
    return InvalidError("its values are empty");
  return call.Return(AttentionWriter(call, settings).Write());
}

absl::Status DefineUpdateCache(OpCall& call) {
  HONE_RETURN_IF_ERROR(call.ExpectRank(0, 4));
  HONE_RETURN_IF_ERROR(call.ExpectRank(1, 4));
  if (call[0].type != call[1].type) return InvalidError("its first two operands differ in type");
  HONE_RETURN_IF_ERROR(ExpectStarts(call, 2));
  HONE_ASSIGN_OR_RETURN(const Size length, call.OneSize("length"));
  Sizes shape = call.shape(1);
  const Size past = call.shape(0)[2];
  const Size added = std::exchange(shape[2], past);
  HONE_RETURN_IF_ERROR(call.ExpectShape(0, shape));
  shape[2] = Max(past, length);
  return call.Return(call.builder().Compute(ToExtents(shape), [&](const Indices& i) {
    const Expr place = i[2] - call[2]({i[0]});
    const Expr is_new = And(Less(0, added), And(LessEqual(0, place), Less(place, added)));
    return Select(is_new, call[1](WithIndex(i, 2, Min(Max(place, 0), added - 1))),
                  Select(Less(i[2], past), call[0](i), Constant(call[0].type, 0)));
  }));
}

Definition FindComposite(Op op) {
  if (op == Op::kDenseBlocks) return DefineDenseBlocks;
  return op == Op::kCausalAttention ? DefineCausalAttention : nullptr;
}

}  // namespace hone::ops
