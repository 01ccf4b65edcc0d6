// The operators that pick elements by their values. Most give sizes that only the run decides.

#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/formulas/formulas.h"
#include "compiler/frontend/onnx/operators.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum OnnxAttributeRule::Kind;
using enum Op;

// Of a constant, their number is fixed.
Term Hits(NodeWriter& node, const Term& x) {
  if (!x.ok() || !node.known().IsKnown(x->id)) return PlacesOfNonZero(x);
  const absl::StatusOr<Array> elements = node.known().Evaluate(x->id);
  if (!elements.ok()) return node.Of(elements.status());
  Ints places = FirstIntegers(elements->size());
  std::erase_if(places, [&](int64_t place) { return elements->GetFloat(place) == 0; });
  return node.Of(node.SizeVector(places));
}

ValueOr NonZero(NodeWriter& node) {
  return CoordinatesOf(Hits(node, node.In(0)), node.input(0).sizes(), 0);
}

// Without an axis, they take the flattened input.
absl::StatusOr<int64_t> AxisOrFlatten(NodeWriter& node) {
  if (node.Find<int64_t>("axis") != nullptr) return node.Axis(0);
  HONE_ASSIGN_OR_RETURN(const TypedValue flat, node.In(0).Flatten());
  node.SetInput(0, flat);
  return 0;
}

ValueOr Compress(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, AxisOrFlatten(node));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 1));
  // As in ONNX Runtime, flags beyond the axis select nothing.
  const Size& given = node.input(1).sizes()[0];
  const Size count = Min(given, node.input(0).sizes()[axis]);
  return node.In(0).Take(axis,
                         Hits(node, count == given ? node.In(1) : node.In(1).Part(0, 0, count)));
}

ValueOr TopK(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, node.Axis(-1));
  HONE_ASSIGN_OR_RETURN(const Size count, node.OneSize(1, "k"));
  const Term places = node.In(0).Apply(
      kArgSort, {{"axis", axis}, {"is_ascend", !node.Flag("largest", true)}, {"k", count}});
  return node.Tuple({node.In(0).Gather(axis, places), places});
}

// Sorts stably by each column, from the last.
Term LexicalOrder(NodeWriter& node, const TypedValue& rows) {
  const Term keys =
      node.Of(rows).Cast(rows.dtype() == DType::kBool ? DType::kUInt8 : rows.dtype()).Reverse(1);
  Term start = Count(node, rows.sizes()[0]);
  if (!start.ok()) return start;
  const absl::StatusOr<Values> sorted = WriteLoop(
      node, rows.sizes()[1], {*start},
      [&](const Term& column, const Values& state) -> absl::StatusOr<LoopStep> {
        const Term order = node.Of(state[0]);
        HONE_ASSIGN_OR_RETURN(const TypedValue next,
                              order.Take(0, keys.Take(1, column).Take(0, order).Apply(kArgSort)));
        return LoopStep{{next}};
      });
  return sorted.ok() ? node.Of(sorted->front()) : node.Of(sorted.status());
}

ValueOr Unique(NodeWriter& node) {
  HONE_ASSIGN_OR_RETURN(const int64_t axis, AxisOrFlatten(node));
  Sizes others = node.input(0).sizes();
  const Size count = std::exchange(others[axis], 1);
  HONE_ASSIGN_OR_RETURN(const TypedValue rows,
                        node.In(0).MoveAxis(axis, 0).Reshape({count, others.Product()}));
  const Term order = LexicalOrder(node, rows);
  const Term sorted = node.Of(rows).Take(0, order);
  const Term place = Count(node, count);
  const Term is_new =
      place.Equals(0) | sorted.With(kNotEqual, sorted.Take(0, place - 1)).Reduce(kAny, {1});
  const Term starts = PlacesOfNonZero(is_new);
  HONE_RETURN_IF_ERROR(starts.status());
  Term firsts = order.Take(0, starts);
  Term counts = starts.Pad(0, 0, 1, count).Part(0, 1, starts->sizes()[0]) - starts;
  Term groups =
      (RunningSum(is_new.Cast(DType::kInt64), 0, false, false) - 1).Take(0, order.Apply(kArgSort));
  if (!node.Flag("sorted", true)) {
    const Term as_they_come = firsts.Apply(kArgSort);
    firsts = firsts.Take(0, as_they_come);
    counts = counts.Take(0, as_they_come);
    groups = as_they_come.Apply(kArgSort).Take(0, groups);
  }
  return node.Tuple({node.In(0).Take(axis, firsts), firsts, groups, counts});
}

// By their low and high corners.
Term ReadBoxes(NodeWriter& node) {
  const Term a = node.In(0).Part(2, 0, 2);
  const Term b = node.In(0).Part(2, 2, 2);
  if (node.Flag("center_point_box")) return Concatenate({a - b / 2, a + b / 2}, 2);
  return Concatenate({a.With(kMinimum, b), a.With(kMaximum, b)}, 2);
}

ValueOr NonMaxSuppression(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 3));
  HONE_RETURN_IF_ERROR(node.ExpectRank(1, 3));
  const Size count = node.input(1).sizes()[2];
  if (count == 0 || !node.HasInput(2)) return node.Constant(Array(DType::kInt64, {0, 3}));
  HONE_ASSIGN_OR_RETURN(const Size most, node.OneSize(2, "max_output_boxes_per_class"));
  std::vector<NetworkWriter::Operand> operands;
  const auto add = [&](const Term& operand) {
    operands.emplace_back(operand.Cast(DType::kFloat32));
  };
  add(ReadBoxes(node));
  add(node.In(1));
  add(node.InOr(3, node.Scalar(DType::kFloat32, 0)).Reshape({}));
  if (node.HasInput(4)) add(node.In(4).Reshape({}));
  const Size kept = most.IsAtLeast(INT32_MAX) ? count : Min(Max(most, 0), count);
  const Term picks = node.Of(node.Call(kSuppressBoxes, operands, {{"most", kept}}));
  HONE_RETURN_IF_ERROR(picks.status());
  const Term places = PlacesOfNonZero(picks >= 0);
  return Concatenate(
      {CoordinatesOf(places.With(kDivide, kept), {picks->sizes()[0], picks->sizes()[1]}),
       picks.Flatten().Take(0, places).Cast(DType::kInt64).Unsqueeze(1)},
      1);
}

// How often each row of `grams` occurs in each row of `text`, with its items `step` apart.
Term Occurrences(const Term& text, const Term& grams, int64_t length, int64_t step) {
  const Term starts = Count(text.writer(), Max(text->sizes()[1] - (length - 1) * step, 0));
  const Term windows = text.Take(1, starts.Unsqueeze(1) + Count(text.writer(), length) * step);
  return windows.Unsqueeze(2)
      .Equals(grams)
      .Reduce(kAll, {3})
      .Cast(DType::kFloat32)
      .Reduce(kSum, {1});
}

// [rows, n-grams of the pool].
ValueOr CountGrams(NodeWriter& node, const Term& text) {
  constexpr int64_t kMostSkips = 256;
  HONE_ASSIGN_OR_RETURN(const Ints pool, node.Require<Ints>("pool_int64s"));
  HONE_ASSIGN_OR_RETURN(Ints starts, node.Require<Ints>("ngram_counts"));
  const int64_t skips = node.Int("max_skip_count", 0);
  if (skips > kMostSkips) return UnsupportedError("max_skip_count above ", kMostSkips);
  starts.push_back(std::ssize(pool));
  if (starts.size() < 2 || !std::ranges::is_sorted(starts))
    return InvalidError("its ngram_counts do not fit its pool");
  std::vector<Term> counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t items = starts[length] - starts[length - 1];
    const Term grams = node.Of(node.SizeVector(pool))
                           .Part(0, starts[length - 1], items)
                           .Reshape({items / length, length});
    Term sum =
        node.Of(node.Scalar(DType::kFloat32, 0)).BroadcastTo({text->sizes()[0], items / length});
    const bool is_wanted =
        length >= node.Int("min_gram_length", 1) && length <= node.Int("max_gram_length", 1);
    for (int64_t skip = 0; is_wanted && skip <= (length == 1 ? 0 : skips); ++skip)
      sum = sum + Occurrences(text, grams, length, skip + 1);
    counts.push_back(sum);
  }
  return Concatenate(counts, 1);
}

ValueOr TfIdfVectorizer(NodeWriter& node) {
  HONE_RETURN_IF_ERROR(node.ExpectRank(0, 1, 2));
  HONE_ASSIGN_OR_RETURN(const Ints columns, node.Require<Ints>("ngram_indexes"));
  if (columns.empty()) return InvalidError("it has no ngram_indexes");
  Sizes shape = node.input(0).sizes();
  const Size rows = shape.Product(0, std::ssize(shape) - 1);
  HONE_ASSIGN_OR_RETURN(const TypedValue text,
                        node.In(0).Cast(DType::kInt64).Reshape({rows, shape.back()}));
  shape.back() = Size(std::ranges::max(columns)) + 1;
  const Term counts = node.Of(CountGrams(node, node.Of(text))).Transpose({1, 0});
  const Term zeros = counts.Like(0).BroadcastTo({shape.back(), rows});
  Term result =
      ScatterRows(zeros, node.Of(node.SizeVector(columns)), counts, "update").Transpose({1, 0});
  const std::string mode = node.String("mode", "TF");
  if (mode == "IDF") result = result.With(kMinimum, 1);
  if (const auto* weights = node.Find<std::vector<double>>("weights");
      weights != nullptr && mode != "TF")
    result = result *
             node.Constant(Array::FromFloats(DType::kFloat32, {std::ssize(*weights)}, *weights));
  return result.Reshape(shape);
}

}  // namespace

std::vector<OnnxOperator> OnnxSelections() {
  const OnnxAttributeRule axis = {"axis", kInt};
  const OnnxAttributeRule sorted = {"sorted", kInt};
  return {
      {"Compress", Compress, 2, 2, {axis}},
      {"NonMaxSuppression", NonMaxSuppression, 2, 5, {{"center_point_box", kInt}}},
      {"NonZero", NonZero},
      {"TfIdfVectorizer",
       TfIdfVectorizer,
       1,
       1,
       {{"max_gram_length", kInt},
        {"max_skip_count", kInt},
        {"min_gram_length", kInt},
        {"mode", kString, "TF IDF TFIDF"},
        {"ngram_counts", kInts},
        {"ngram_indexes", kInts},
        {"pool_int64s", kInts},
        {"weights", kFloats}}},
      {"TopK", TopK, 1, 2, {axis, {"k", kInt}, {"largest", kInt}, sorted}, 2},
      {"Unique", Unique, 1, 1, {axis, sorted}, 4},
  };
}

}  // namespace hone::frontend
