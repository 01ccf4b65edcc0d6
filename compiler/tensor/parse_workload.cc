#include "compiler/tensor/parse_workload.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/tensor/routine.h"
#include "support/status.h"

namespace hone {
namespace {

using enum ExprKind;

constexpr int kMaxDepth = 512;
constexpr int64_t kMaxNumbered = 1 << 16;
// Keeps every product of extents and strides within 64 bits.
constexpr double kMaxPoints = 0x1p56;

std::optional<ExprKind> OperationNamed(std::string_view name) {
  for (auto kind = static_cast<int>(kCast); kind <= static_cast<int>(kSigmoid); ++kind) {
    if (Spelling(static_cast<ExprKind>(kind)) == name) return static_cast<ExprKind>(kind);
  }
  return std::nullopt;
}

size_t OperandCount(ExprKind kind) {
  if (kind == kSelect || kind == kFma) return 3;
  const bool is_binary =
      (kind >= kAdd && kind <= kXor) || kind == kShiftLeft || kind == kShiftRight || kind == kPow;
  return is_binary ? 2 : 1;
}

// Makes the node as it was written, without folding.
absl::StatusOr<Expr> MakeOperation(ExprKind kind, std::optional<DType> converted,
                                   std::vector<Expr> operands) {
  if (operands.size() != OperandCount(kind) ||
      converted.has_value() != (kind == kCast || kind == kBitcast)) {
    return InvalidError("'", Spelling(kind), "' has the wrong operands");
  }
  const DType type = operands.back().type();
  bool well_typed = kind < kFma || IsFloat(type);
  for (size_t i = 0; i < operands.size(); ++i) {
    well_typed &= operands[i].type() == (kind == kSelect && i == 0 ? DType::kBool : type);
  }
  if (kind == kBitcast) well_typed &= ByteWidth(*converted) == ByteWidth(type);
  if (!well_typed) return InvalidError("'", Spelling(kind), "' has operands of the wrong type");
  const bool compares = kind >= kLess && kind <= kNotEqual;
  return Expr::Make(kind, converted.value_or(compares ? DType::kBool : type), 1, 0,
                    std::move(operands));
}

absl::StatusOr<Expr> MakeNumber(DType type, std::string_view digits) {
  if (double real = 0; IsFloat(type) && absl::SimpleAtod(digits, &real)) {
    return Constant(type, real);
  }
  if (int64_t whole = 0; absl::SimpleAtoi(digits, &whole)) return IntConstant(type, whole);
  return InvalidError("'", digits.substr(0, 40), "' is no expression");
}

double Volume(const std::vector<Expr>& extents) {
  double volume = 1;
  for (const Expr& extent : extents) volume *= std::max<double>(EvaluateExtent(extent), 1);
  return volume;
}

// Sums and products of what is not negative, which is all that a workload's extents are.
bool IsPlainSize(const Expr& size) {
  return !Contains(size, [](const Expr& e) {
    if (e.type() != kIndexType) return true;
    if (e.Is(kSymbol)) return IsSignedSymbol(e);
    return e.Is(kInt) ? e.int_value() < 0 : !e.Is(kAdd) && !e.Is(kMul);
  });
}

class WorkloadParser {
 public:
  explicit WorkloadParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Workload> Parse() {
    HONE_RETURN_IF_ERROR(Expect("hone-workload 1\nsymbols "));
    workload_.symbol_count = Numbered(TakeWord(), "").value_or(0);
    HONE_RETURN_IF_ERROR(Expect("\n"));
    while (!rest_.empty()) {
      HONE_RETURN_IF_ERROR(rest_.starts_with('s') ? ParseStage() : ParseTensor());
      HONE_RETURN_IF_ERROR(Expect("\n"));
    }
    return std::move(workload_);
  }

  absl::StatusOr<Expr> ParseExpr() { return ParseExpr(0); }

 private:
  bool Accept(std::string_view text) { return absl::ConsumePrefix(&rest_, text); }

  absl::Status Expect(std::string_view text) {
    if (Accept(text)) return absl::OkStatus();
    return InvalidError("unexpected text at '", rest_.substr(0, 24), "'");
  }

  std::string_view TakeUntil(std::string_view delimiters) {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(delimiters));
    rest_.remove_prefix(word.size());
    return word;
  }
  std::string_view TakeWord() { return TakeUntil(" ,:()[]<>\n"); }

  // The 3 of "t3".
  static std::optional<int> Numbered(std::string_view word, std::string_view prefix) {
    int number = 0;
    const bool valid = absl::ConsumePrefix(&word, prefix) && absl::SimpleAtoi(word, &number) &&
                       number >= 0 && number < kMaxNumbered;
    return valid ? std::optional(number) : std::nullopt;
  }

  static std::optional<Expr> SymbolNamed(std::string_view word) {
    const size_t mark = word.find('~');
    const bool is_signed = word.starts_with('z');
    const std::optional<int> id = Numbered(word.substr(0, mark), is_signed ? "z" : "n");
    int64_t typical = kTypicalSymbol;
    if (!id ||
        (mark != std::string_view::npos && !absl::SimpleAtoi(word.substr(mark + 1), &typical)))
      return std::nullopt;
    return Symbol(*id, typical, is_signed);
  }

  absl::StatusOr<int> TensorNamed(std::string_view word) const {
    const std::optional<int> id = Numbered(word, "t");
    if (id && *id < std::ssize(workload_.tensors)) return *id;
    return InvalidError("'", word.substr(0, 40), "' is no tensor");
  }

  absl::StatusOr<std::vector<Expr>> ParseList(int depth = 0) {
    std::vector<Expr> list;
    if (rest_.starts_with(']')) return list;
    do {
      HONE_ASSIGN_OR_RETURN(list.emplace_back(), ParseExpr(depth + 1));
    } while (Accept(", "));
    return list;
  }

  absl::StatusOr<std::vector<Expr>> ParseEnclosed(std::string_view open, std::string_view close,
                                                  int depth = 0) {
    HONE_RETURN_IF_ERROR(Expect(open));
    HONE_ASSIGN_OR_RETURN(std::vector<Expr> list, ParseList(depth));
    HONE_RETURN_IF_ERROR(Expect(close));
    return list;
  }

  absl::StatusOr<std::vector<Expr>> ParseSizes() {
    HONE_ASSIGN_OR_RETURN(std::vector<Expr> sizes, ParseEnclosed("[", "]"));
    for (const Expr& size : sizes) {
      if (!IsPlainSize(size)) {
        return InvalidError("an extent or a stride is no whole number");
      }
    }
    return sizes;
  }

  absl::StatusOr<Expr> ParseInfix(int depth) {
    HONE_ASSIGN_OR_RETURN(Expr left, ParseExpr(depth + 1));
    HONE_RETURN_IF_ERROR(Expect(" "));
    const std::optional<ExprKind> kind = OperationNamed(TakeUntil(" "));
    if (!kind || !Accept(" ")) return InvalidError("an operator is unknown");
    HONE_ASSIGN_OR_RETURN(Expr right, ParseExpr(depth + 1));
    HONE_RETURN_IF_ERROR(Expect(")"));
    return MakeOperation(*kind, std::nullopt, {std::move(left), std::move(right)});
  }

  absl::StatusOr<Expr> ParseExpr(int depth) {
    if (depth > kMaxDepth) return InvalidError("an expression is over ", kMaxDepth, " deep");
    if (Accept("(")) return ParseInfix(depth);
    std::string_view word = TakeWord();
    if (const std::optional<Expr> symbol = SymbolNamed(word)) return *symbol;
    if (const std::optional<int> axis = Numbered(word, "i")) return Axis(*axis);
    if (const std::optional<int> id = Numbered(word, "v")) return Variable(*id);
    if (const std::optional<int> id = Numbered(word, "acc"); id && *id < std::ssize(initial_)) {
      return Accumulator(*id, initial_[*id].type());
    }
    if (rest_.starts_with('[')) {
      HONE_ASSIGN_OR_RETURN(const int id, TensorNamed(word));
      HONE_ASSIGN_OR_RETURN(std::vector<Expr> indices, ParseEnclosed("[", "]", depth));
      return Read(id, workload_.tensors[id].type, std::move(indices));
    }
    if (const std::optional<DType> type = ParseDType(word); type && Accept("(")) {
      const std::string_view digits = TakeWord();
      HONE_RETURN_IF_ERROR(Expect(")"));
      return MakeNumber(*type, digits);
    }
    if (const std::optional<ExprKind> kind = OperationNamed(word)) {
      std::optional<DType> converted;
      if (Accept("<")) {
        converted = ParseDType(TakeWord());
        HONE_RETURN_IF_ERROR(Expect(">"));
      }
      HONE_ASSIGN_OR_RETURN(std::vector<Expr> operands, ParseEnclosed("(", ")", depth));
      return MakeOperation(*kind, converted, std::move(operands));
    }
    const bool is_float = absl::ConsumeSuffix(&word, "f");
    return MakeNumber(is_float ? DType::kFloat32 : kIndexType, word);
  }

  absl::Status ParseTensor() {
    static constexpr std::array<std::string_view, 4> kRoles = {"input", "constant", "temporary",
                                                               "output"};
    const auto* role = std::ranges::find(kRoles, TakeWord());
    TakeUntil(":");
    HONE_RETURN_IF_ERROR(Expect(": "));
    const std::optional<DType> type = ParseDType(TakeWord());
    if (role == kRoles.end() || !type) return InvalidError("a tensor's role or type is unknown");
    Tensor tensor{.role = static_cast<TensorRole>(role - kRoles.begin()), .type = *type};
    HONE_ASSIGN_OR_RETURN(tensor.shape, ParseSizes());
    const double volume = Volume(tensor.shape);
    if (Accept(" strides ")) {
      HONE_ASSIGN_OR_RETURN(tensor.strides, ParseSizes());
    } else if (tensor.role != TensorRole::kTemporary) {
      tensor.strides = DenseStrides(tensor.shape);
    }
    tensor.is_sparse = Accept(" sparse");
    const auto is_huge = [](const Expr& stride) { return Volume({stride}) > kMaxPoints; };
    if (volume > kMaxPoints || std::ranges::any_of(tensor.strides, is_huge)) {
      return InvalidError("a tensor is too large");
    }
    workload_.tensors.push_back(std::move(tensor));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<RoutineStep>> ParseSteps(std::vector<Expr>& values, size_t depth) {
    constexpr size_t kDeepest = 32;
    std::vector<RoutineStep> steps;
    while (depth <= kDeepest && Accept("\n" + std::string(2 * depth, ' '))) {
      const auto* name = std::ranges::find(kStepNames, TakeWord());
      if (name == kStepNames.end() || !Accept(" ")) return InvalidError("a step is unknown");
      RoutineStep& step =
          steps.emplace_back(static_cast<RoutineStep::Kind>(name - kStepNames.begin()),
                             static_cast<int>(values.size()));
      HONE_ASSIGN_OR_RETURN(const std::vector<Expr> operands, ParseList());
      values.insert(values.end(), operands.begin(), operands.end());
      HONE_ASSIGN_OR_RETURN(step.body, ParseSteps(values, depth + 1));
    }
    return steps;
  }

  absl::Status ParseStage() {
    Stage stage;
    TakeUntil(":");
    HONE_RETURN_IF_ERROR(Expect(":"));
    do {
      HONE_RETURN_IF_ERROR(Expect(" "));
      HONE_ASSIGN_OR_RETURN(stage.results.emplace_back(), TensorNamed(TakeWord()));
    } while (rest_.starts_with(" t"));
    if (Accept(" private ")) {
      stage.private_count = Numbered(TakeWord(), "").value_or(0);
      HONE_ASSIGN_OR_RETURN(stage.steps, ParseSteps(stage.values, 1));
      workload_.stages.push_back(std::move(stage));
      return absl::OkStatus();
    }
    stage.extents = workload_.tensors[stage.results[0]].shape;
    stage.rank = stage.axis_count();
    initial_.clear();
    if (Accept(" over ")) {
      HONE_ASSIGN_OR_RETURN(const std::vector<Expr> reduced, ParseSizes());
      stage.extents.insert(stage.extents.end(), reduced.begin(), reduced.end());
      HONE_RETURN_IF_ERROR(Expect(" from "));
      HONE_ASSIGN_OR_RETURN(initial_, ParseList());
    }
    if (Volume(stage.extents) > kMaxPoints) return InvalidError("a stage is too large");
    stage.initial = initial_;
    HONE_RETURN_IF_ERROR(Expect(" = "));
    HONE_ASSIGN_OR_RETURN(stage.values, ParseList());
    workload_.stages.push_back(std::move(stage));
    return absl::OkStatus();
  }

  std::string_view rest_;
  Workload workload_;
  std::vector<Expr> initial_;  // Of the stage being read. They give its accumulators their types.
};

}  // namespace

absl::StatusOr<Workload> ParseWorkload(std::string_view text) {
  HONE_ASSIGN_OR_RETURN(Workload workload, WorkloadParser(text).Parse());
  // Printing it again checks all that the parser passed over, such as the numbering.
  if (!Verify(workload).ok() || ToString(workload) != text) {
    return InvalidError("the text is no workload in canonical form");
  }
  return workload;
}

absl::StatusOr<Size> ParseSize(std::string_view text) {
  constexpr size_t kLongest = 1 << 16;
  if (text.size() > kLongest) return InvalidError("a size's formula is too long");
  HONE_ASSIGN_OR_RETURN(const Expr formula, WorkloadParser(text).ParseExpr());
  // A product of sums would grow without bound when it is multiplied out.
  const bool is_expanded = !Contains(formula, [](const Expr& e) {
    return e.Is(kMul) && std::ranges::any_of(e.operands(), [](const Expr& factor) {
             return factor.Is(kAdd) || factor.Is(kSub);
           });
  });
  const std::optional<Size> size =
      is_expanded ? Size::TryOf(formula, [](const Expr&) { return std::nullopt; }) : std::nullopt;
  if (!size || ToString(formula) != text) return InvalidError("this is no size as hone writes one");
  return *size;
}

}  // namespace hone
