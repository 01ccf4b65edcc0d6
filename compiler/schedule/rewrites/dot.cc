#include "compiler/schedule/rewrites/dot.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "compiler/schedule/access.h"
#include "compiler/schedule/rewrites/field_dot.h"
#include "compiler/schedule/rewrites/pack.h"
#include "compiler/tensor/builder.h"
#include "compiler/tensor/edit.h"
#include "compiler/tensor/linear_form.h"
#include "compiler/tensor/size.h"

namespace hone::schedule {
namespace {

using enum ExprKind;
using Operands = std::array<Expr, 2>;

// The two reads that the stage multiplies, without the casts that widen them.
std::optional<Operands> MatchOperands(const Stage& stage) {
  const std::vector<Expr> factors = Factors(stage);
  if (factors.size() != 2 || !stage.values[0].Is(kAdd) || !stage.values[0][1].Is(kMul) ||
      stage.rank == 0 || stage.rank == stage.axis_count() || stage.extents.back() == 0) {
    return std::nullopt;
  }
  Operands reads;
  for (size_t i = 0; i < reads.size(); ++i) {
    reads[i] = factors[i].Is(kCast) ? factors[i][0] : factors[i];
    if (!reads[i].Is(kRead)) return std::nullopt;
  }
  return reads;
}

bool ChangesSign(DType from, DType to) { return IsByte(from) && IsByte(to) && from != to; }

// The form's operand that each read becomes. With a choice, the one that is staged anyway changes.
std::array<int, 2> AssignOperands(const Operands& reads, DotForm form, int columns) {
  const bool keeps_order = reads[columns].type() == RowOf(form).elements[columns];
  return keeps_order ? std::array{0, 1} : std::array{1, 0};
}

// The operand that changes along the last axis, where vectors usually lie.
int ColumnsOperand(const Stage& stage, const Operands& reads) {
  return Contains(reads[1], Axis(stage.rank - 1)) ? 1 : 0;
}

int CountSignChanges(const Stage& stage, DotForm form) {
  const Operands reads = *MatchOperands(stage);
  const std::array<int, 2> places = AssignOperands(reads, form, ColumnsOperand(stage, reads));
  int count = 0;
  for (size_t i = 0; i < reads.size(); ++i) {
    count += ChangesSign(reads[i].type(), RowOf(form).elements[places[i]]) ? 1 : 0;
  }
  return count;
}

// A byte that changes its sign moves by 128, so that it keeps its order.
Expr Convert(const Expr& value, DType type) {
  if (value.Is(kSelect)) return Select(value[0], Convert(value[1], type), Convert(value[2], type));
  if (value.Is(kFloat)) return Constant(type, value.float_value());
  return ChangesSign(value.type(), type) ? Cast(type, value) + 128 : Cast(type, value);
}

// Keeps a border's test outermost, where lowering finds it.
Expr WordOf(const std::vector<Expr>& elements) {
  const auto has_same_test = [&](const Expr& e) { return e.Is(kSelect) && e[0] == elements[0][0]; };
  if (!std::ranges::all_of(elements, has_same_test)) return Word(elements);
  std::vector<Expr> inside;
  std::vector<Expr> outside;
  for (const Expr& element : elements) {
    inside.push_back(element[1]);
    outside.push_back(element[2]);
  }
  return Select(elements[0][0], Word(inside), Word(outside));
}

// The only dimension that `axis` moves a read along, one element at a time.
std::optional<int> DimensionAlong(const Expr& read, const Expr& axis) {
  const auto moves = [&](const Expr& index) { return Contains(index, axis); };
  const auto found = std::ranges::find_if(read.operands(), moves);
  if (std::ranges::count_if(read.operands(), moves) != 1 || StrideAlong(*found, axis) != 1) {
    return std::nullopt;
  }
  return static_cast<int>(found - read.operands().begin());
}

// Whether whole words of steps can be read from the operand, or from a copy of it.
bool CanGroup(const Stage& stage, const Expr& read, int group) {
  const Expr step = Axis(stage.axis_count() - 1);
  const std::optional<int> dimension = DimensionAlong(read, step);
  const int64_t depth = stage.extents.back().AsInt().value_or(1);
  return dimension && (read[*dimension] == step || depth % group == 0);
}

bool CanGroup(const Stage& stage, DotForm form) {
  return std::ranges::all_of(*MatchOperands(stage), [&](const Expr& read) {
    return CanGroup(stage, read, RowOf(form).ElementsInWord());
  });
}

// An index of the form stride * place + step, along which a word's first tap is always at a place.
struct Window {
  int dimension;
  Expr place;
  int64_t stride;
};

std::optional<Window> MatchWindow(const Stage& stage, const Expr& read, int group) {
  const Expr step = Axis(stage.axis_count() - 1);
  const std::optional<int> dimension = DimensionAlong(read, step);
  if (!dimension || stage.extents.back().AsInt().value_or(1) < 2) return std::nullopt;
  const LinearForm index = LinearForm::Of(read[*dimension]);
  if (index.constant != 0 || index.terms.size() != 2) return std::nullopt;
  const auto& [place, stride] = index.terms.front();
  if (!place.Is(kAxis) || place.id() >= stage.rank || stride < 1 || group % stride != 0)
    return std::nullopt;
  return Window{*dimension, place, stride};
}

class DotWriter {
 public:
  DotWriter(Workload workload, int stage, DotForm form, bool packs_window)
      : index_(stage),
        old_stages_(std::ssize(workload.stages)),
        stage_(workload.stages[stage]),
        form_(form),
        packs_window_(packs_window),
        group_(packs_window || CanGroup(stage_, form) ? RowOf(form).ElementsInWord() : 1),
        step_(Axis(stage_.axis_count() - 1)),
        depth_(stage_.extents.back()),
        builder_(std::move(workload)) {}

  Workload Write() && {
    const Operands reads = *MatchOperands(stage_);
    const int columns = ColumnsOperand(stage_, reads);
    const std::array<int, 2> places = AssignOperands(reads, form_, columns);
    Operands words;
    Expr correction;
    for (int i = 0; i < 2; ++i) {
      const DType type = RowOf(form_).elements[places[i]];
      if (i == columns || group_ == 1) {
        words[places[i]] = Gather(reads[i], type);
      } else if (const std::optional<int> rows = RowsToInterleave(reads[i], reads[columns])) {
        words[places[i]] = Interleaved(reads[i], type, *rows);
      } else {
        words[places[i]] = packs_window_ ? Taps(reads[i], type) : Stream(reads[i], type);
      }
      if (ChangesSign(reads[i].type(), type)) {
        correction = SumOf(reads[1 - i]) * (IsSigned(type) ? 128 : -128);
      }
    }
    Stage sums = stage_;
    sums.extents.back() = Size::Of(CeilDiv(depth_, group_));
    const DotRow& row = RowOf(form_);
    sums.values = {Accumulator(0, row.sum) + Dot(form_, words[0], words[1])};
    if (row.KeepsHalves()) {
      sums.initial = {IntConstant(row.sum, 0)};
      Correct(sums, [&](const Expr& halves) {
        const auto half = [&](int place) {
          return Cast(DType::kFloat32,
                      ElementOfWord(Cast(DType::kUInt32, halves), row.elements[0], place));
        };
        return stage_.initial[0] + half(0) + half(1);
      });
    } else if (correction.defined()) {
      Correct(sums, [&](const Expr& sum) { return sum + correction; });
    }
    return Finish(std::move(sums));
  }

 private:
  bool HasWholeWords() const { return group_ == 1 || depth_.AsInt().value_or(1) % group_ == 0; }

  // As an image has colours. Floats may not be repeated, since infinity times zero is no zero.
  bool HasFewSteps(DType type) const {
    return depth_.Is(kInt) && depth_.int_value() <= (IsFloat(type) ? group_ : 4);
  }

  // The word for a step, straight from the operand.
  Expr Gather(const Expr& read, DType type) const {
    std::vector<Expr> elements;
    for (int i = 0; i < group_; ++i) {
      const Expr step = step_ * group_ + i;
      const Expr element = Convert(Substitute(read, step_, step), type);
      elements.push_back(HasWholeWords() ? element : Select(Less(step, depth_), element, 0));
    }
    return Word(std::move(elements));
  }

  // The word for a step, as one load.
  Expr Stream(const Expr& read, DType type) {
    if (read.type() == type && HasWholeWords() &&
        ElementStride(builder_.workload(), read, step_.id()) == 1) {
      return Gather(read, type);
    }
    // The copy has the steps' dimension last.
    const int dimension = *DimensionAlong(read, step_);
    std::vector<Expr> shape = builder_.workload().tensors[read.id()].shape;
    Indices indices = read.operands();
    std::rotate(shape.begin() + dimension, shape.begin() + dimension + 1, shape.end());
    std::rotate(indices.begin() + dimension, indices.begin() + dimension + 1, indices.end());
    const auto element = [&](Indices i) {
      std::rotate(i.begin() + dimension, i.end() - 1, i.end());
      return Convert(ValueAt(read, i), type);
    };
    if (indices.back() == step_ && HasFewSteps(type)) {
      // Then the copy's vectors must lie along another dimension, so it has a plane for each word.
      shape.back() = CeilDiv(depth_, group_);
      std::rotate(shape.begin(), shape.end() - 1, shape.end());
      std::rotate(indices.begin(), indices.end() - 1, indices.end());
      return builder_.Compute(shape, [&](Indices i) {
        std::rotate(i.begin(), i.begin() + 1, i.end());
        const Expr first = i.back() * group_;
        std::vector<Expr> elements;
        for (int64_t place = 0; place < std::min<int64_t>(group_, depth_.int_value()); ++place) {
          i.back() = Min(first + place, depth_ - 1);  // What is repeated meets a zero.
          elements.push_back(element(i));
        }
        return WordOf(elements);
      })(indices);
    }
    if (!HasWholeWords()) shape.back() = Size::Of(CeilDiv(depth_, group_) * group_);
    const TensorRef copy = builder_.Compute(shape, [&](const Indices& i) {
      return HasWholeWords() ? element(i) : Select(Less(i.back(), depth_), element(i), 0);
    });
    std::vector<Expr> elements;
    for (int i = 0; i < group_; ++i) {
      elements.push_back(Substitute(copy(indices), step_, step_ * group_ + i));
    }
    return Word(std::move(elements));
  }

  // The dimension of the tile's rows, if an instruction takes two of them from one register.
  std::optional<int> RowsToInterleave(const Expr& read, const Expr& columns) const {
    const std::vector<int> axes = ReuseAxes(stage_, columns);
    if (RowOf(form_).rows != 2 || axes.empty() || read[*DimensionAlong(read, step_)] != step_)
      return std::nullopt;
    const std::optional<int> dimension = DimensionAlong(read, Axis(axes[0]));
    return dimension && read[*dimension] == Axis(axes[0]) ? dimension : std::nullopt;
  }

  // The word for a step, from a copy in which each two rows have their words side by side.
  Expr Interleaved(const Expr& read, DType type, int rows) {
    const int steps = *DimensionAlong(read, step_);
    const std::vector<Expr> whole = builder_.workload().tensors[read.id()].shape;
    const auto rearranged = [&](Indices items, const Expr& pair, const Indices& last) {
      items[rows] = pair;
      items.erase(items.begin() + steps);
      items.insert(items.end(), last.begin(), last.end());
      return items;
    };
    const Indices shape = rearranged(whole, Size::Of(CeilDiv(whole[rows], 2)),
                                     {Size::Of(CeilDiv(depth_, group_)), 2, group_});
    const TensorRef copy = builder_.Compute(shape, [&](const Indices& i) {
      Indices source(i.begin(), i.end() - 3);
      const Expr step = *source.insert(source.begin() + steps, i.end()[-3] * group_ + i.back());
      source[rows] = Min(source[rows] * 2 + i.end()[-2], whole[rows] - 1);
      const Expr element = Convert(ValueAt(read, source), type);
      return HasWholeWords() ? element : Select(Less(step, depth_), element, 0);
    });
    std::vector<Expr> elements;
    for (int i = 0; i < group_; ++i) {
      elements.push_back(copy(rearranged(read.operands(), FloorDiv(read[rows], 2),
                                         {step_, FloorMod(read[rows], 2), i})));
    }
    return Word(std::move(elements));
  }

  // The word for a step of a window, from a copy in which neighbouring words overlap.
  Expr Taps(const Expr& read, DType type) {
    const Window window = *MatchWindow(stage_, read, group_);
    const int d = window.dimension;
    const int64_t depth = depth_.int_value();
    const int64_t places_in_word = group_ / window.stride;
    std::vector<Expr> shape = builder_.workload().tensors[read.id()].shape;
    const Expr last = shape[d] - 1;
    shape[d] = Size::Of(stage_.extents[window.place.id()]) + (depth - 1) / group_ * places_in_word;
    Indices indices = read.operands();
    indices[d] = window.place + step_ * places_in_word;
    return builder_.Compute(shape, [&](Indices i) {
      const Expr first = i[d] * window.stride;
      std::vector<Expr> elements;
      for (int64_t tap = 0; tap < std::min<int64_t>(group_, depth); ++tap) {
        i[d] = depth > group_ ? Min(first + tap, last)
                              : first + tap;  // What is repeated meets a zero.
        elements.push_back(Convert(Read(read.id(), read.type(), i), type));
      }
      return Word(std::move(elements));
    })(indices);
  }

  // The copy takes the place of a stage that would otherwise be stored only for it.
  Expr ValueAt(const Expr& read, const Indices& indices) const {
    const Workload& workload = builder_.workload();
    const int producer = workload.Producer(read.id());
    const auto reads_it = [&](const Expr& other) { return other.id() == read.id(); };
    if (producer < 0 || workload.stages[producer].IsReduction() ||
        workload.tensors[read.id()].role != TensorRole::kTemporary ||
        workload.Consumers(producer).size() != 1 ||
        std::ranges::count_if(ReadsOf(stage_), reads_it) != 1) {
      return Read(read.id(), read.type(), indices);
    }
    return Substitute(workload.stages[producer].values[0], kAxis, indices);
  }

  // Over all steps, for each element of the result.
  Expr SumOf(const Expr& read) {
    Indices kept;
    std::vector<Expr> shape;
    for (int axis = 0; axis < stage_.rank; ++axis) {
      if (!Contains(read, Axis(axis))) continue;
      kept.push_back(Axis(axis));
      shape.push_back(stage_.extents[axis]);
    }
    const std::vector<Expr> over(stage_.extents.begin() + stage_.rank, stage_.extents.end());
    return builder_.Reduce(kAdd, shape, over, [&](const Indices& i, const Indices& r) {
      std::vector<Expr> axes(stage_.rank, 0);
      for (size_t d = 0; d < kept.size(); ++d) axes[kept[d].id()] = i[d];
      axes.insert(axes.end(), r.begin(), r.end());
      return Cast(DType::kInt32, Substitute(read, kAxis, axes));
    })(kept);
  }

  // Gives the sums a tensor of their own, and leaves a formula of that in their place.
  void Correct(Stage& sums, absl::FunctionRef<Expr(const Expr& sum)> formula) {
    Workload workload = std::move(builder_).Finish();
    Stage corrected{.results = sums.results,
                    .extents = {sums.extents.begin(), sums.extents.begin() + sums.rank},
                    .rank = sums.rank};
    sums.results = {static_cast<int>(workload.tensors.size())};
    workload.tensors.push_back({.type = DType::kInt32, .shape = corrected.extents});
    Indices element;
    for (int axis = 0; axis < sums.rank; ++axis) element.push_back(Axis(axis));
    corrected.values = {formula(Read(sums.results[0], DType::kInt32, element))};
    workload.stages.push_back(std::exchange(sums, std::move(corrected)));
    builder_ = WorkloadBuilder(std::move(workload));
  }

  Workload Finish(Stage sums) {
    Workload workload = std::move(builder_).Finish();

    workload.stages[index_] = std::move(sums);
    std::vector<Stage>& stages = workload.stages;
    for (Stage& stage : std::span(stages).subspan(old_stages_)) SimplifyStage(stage);
    SimplifyStage(stages[index_]);
    std::rotate(stages.begin() + index_, stages.begin() + old_stages_, stages.end());
    const std::vector<bool> live = LiveStages(workload);
    for (ptrdiff_t s = std::ssize(stages) - 1; s >= 0; --s) {
      if (!live[s]) stages.erase(stages.begin() + s);
    }
    return workload;
  }

  int index_;
  ptrdiff_t old_stages_;
  Stage stage_;
  DotForm form_;
  bool packs_window_;
  int group_;  // Steps in a word.
  Expr step_;
  Expr depth_;
  WorkloadBuilder builder_;
};

}  // namespace

bool FillsWords(const Stage& stage, DotForm form) { return CanGroup(stage, form); }

int CountConversions(const Stage& stage, DotForm form) {
  const Operands reads = *MatchOperands(stage);
  const DType columns = reads[ColumnsOperand(stage, reads)].type();
  return CountSignChanges(stage, form) +
         (std::ranges::count(RowOf(form).elements, columns) == 0 ? 1 : 0);
}

bool CanUseDot(const Stage& stage, DotForm form) {
  const std::optional<Operands> reads = MatchOperands(stage);
  if (!reads) return std::ranges::count(FieldDotForms(stage), form) != 0;
  if (form == DotForm::kNone || form == DotForm::kIntoHalves) return false;
  const DotRow& row = RowOf(form);
  if (row.IsMatrix() && (!CanGroup(stage, form) ||
                         stage.extents.back().AsInt().value_or(INT64_MAX) <= row.ElementsInWord()))
    return false;
  const auto all_are = [&](auto fits) {
    return std::ranges::all_of(*reads, [&](const Expr& read) { return fits(read.type()); });
  };
  const DType type = stage.values[0].type();
  if (IsFloat(row.elements[0]))
    return type == DType::kFloat32 && all_are(IsFloat) && CanGroup(stage, form);
  if (type != DType::kInt32) return false;
  if (row.TakesBytes()) return all_are(IsByte) && CountSignChanges(stage, form) < 2;
  return all_are([](DType element) { return IsByte(element) || element == DType::kInt16; });
}

bool CanPackWindow(const Stage& stage, DotForm form) {
  const std::optional<Operands> reads = MatchOperands(stage);
  if (!reads || !CanUseDot(stage, form) || !RowOf(form).TakesBytes() || CanGroup(stage, form))
    return false;
  const int columns = ColumnsOperand(stage, *reads);
  return CanGroup(stage, (*reads)[columns], 4) && MatchWindow(stage, (*reads)[1 - columns], 4);
}

void ApplyDot(Workload& workload, int stage, DotForm form, bool packs_window) {
  if (!MatchOperands(workload.stages[stage])) return ApplyFieldDot(workload, stage, form);
  workload = DotWriter(std::move(workload), stage, form, packs_window).Write();
}

}  // namespace hone::schedule
