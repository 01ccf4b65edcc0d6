#include "compiler/frontend/torch/guards.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/torch/expression.h"

namespace hone::frontend::torch {
namespace {

class GuardWriter {
 public:
  GuardWriter(NetworkWriter& writer, const Program& program,
              const std::vector<GuardedInput>& inputs)
      : writer_(writer), program_(program), inputs_(inputs) {}

  std::vector<Condition> Write() && {
    for (const GuardedInput& input : inputs_) {
      for (size_t axis = 0; axis < input.declared.size(); ++axis) {
        if (input.declared[axis].formula.empty()) continue;
        const std::optional<TypedValue>& tensor = input.value.computed;
        GuardSize(input.declared[axis].formula,
                  tensor ? tensor->sizes().at(axis) : input.value.integer,
                  tensor ? absl::StrCat("axis ", axis, " of '", input.name, "'")
                         : absl::StrCat("'", input.name, "'"));
      }
    }
    if (symbols_.empty()) return {};
    const auto no_symbol = [](const std::string&) { return Value(); };
    const auto find_input = [&](const Path& path) { return FindInput(path); };
    for (const std::string& guard : program_.guards) {
      // hone's inputs lie in memory in only one way.
      if (absl::StrContains(guard, ".stride()") || absl::StrContains(guard, ".storage_offset()"))
        continue;
      Add(EvaluateExpression(writer_, guard, {no_symbol, find_input}), guard);
    }
    return std::move(conditions_);
  }

 private:
  struct Source {
    Size value;
    std::string place;
  };

  void Add(Value holds, std::string_view text) {
    conditions_.push_back({std::move(holds),
                           absl::StrCat("the model was exported for other sizes: it needs ", text),
                           "inputs"});
  }

  // An input's size is a multiple of one symbol, and a constant.
  void GuardSize(const std::string& formula, const Size& size, const std::string& place) {
    std::string name;
    const auto at = [&](int64_t value) {
      const auto symbol = [&](const std::string& found) {
        RefuseIf(!name.empty() && found != name, "an input whose size follows from several others");
        name = found;
        return Value(Size(value));
      };
      return EvaluateExpression(writer_, formula, {symbol, [](const Path&) { return Value(); }})
          .integer;
    };
    const Size offset = at(0);
    const Size slope = at(1) - offset;
    RefuseIf(!slope.IsAtLeast(1) || at(2) != offset + 2 * slope,
             "an input whose size is no multiple of a symbol");
    const auto [source, is_new] =
        symbols_.try_emplace(name, Source{FloorDiv(size - offset, slope), place});
    const Size wanted = source->second.value * slope + offset;
    Add(ApplyToNumbers(writer_, "eq", {size, wanted}),
        is_new ? absl::StrCat(place, " to be ", offset, " more than a multiple of ", slope)
               : absl::StrCat(place, " to go with ", source->second.place));
    const auto range = program_.ranges.find(name);
    if (!is_new || range == program_.ranges.end()) return;
    // PyTorch traces as if no size were 0 or 1, but takes them too.
    constexpr int64_t kAssumedLeast = 2;
    const auto bound = [&](std::string_view comparison, int64_t symbol, std::string_view words) {
      const Size limit = slope * symbol + offset;
      Add(ApplyToNumbers(writer_, comparison, {size, limit}), absl::StrCat(place, words, limit));
    };
    if (const int64_t least = range->second.least.value_or(0); least > kAssumedLeast)
      bound("ge", least, " to be at least ");
    if (const int64_t most = range->second.most.value_or(kMaxElements); most < kMaxElements)
      bound("le", most, " to be at most ");
  }

  Value FindInput(const Path& path) const {
    if (size_t place = 0;
        path.size() == 2 && path[0] == "flat_args" && absl::SimpleAtoi(path[1], &place))
      return inputs_.at(place).value;
    // *args are named args_0 onwards, and **kwargs by their keys alone.
    for (const size_t skipped : {0, 1}) {
      const std::string name = absl::StrJoin(path | std::views::drop(skipped), "_");
      const auto found = std::ranges::find(inputs_, name, &GuardedInput::name);
      if (found != inputs_.end()) return found->value;
    }
    return {};
  }

  NetworkWriter& writer_;
  const Program& program_;
  const std::vector<GuardedInput>& inputs_;
  std::map<std::string, Source> symbols_;
  std::vector<Condition> conditions_;
};

}  // namespace

std::vector<Condition> ConditionsOnInputs(NetworkWriter& writer, const Program& program,
                                          const std::vector<GuardedInput>& inputs) {
  return GuardWriter(writer, program, inputs).Write();
}

std::optional<std::string> SymbolIn(std::string_view formula) {
  if (!absl::ConsumePrefix(&formula, "Symbol('")) return std::nullopt;
  return std::string(formula.substr(0, formula.find('\'')));
}

}  // namespace hone::frontend::torch
