#include "compiler/driver/vm/size_code.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/check.h"
#include "compiler/tensor/polynomial.h"

namespace hone::driver {

using runtime::SizeOpcode;

void SizeCodeWriter::StartSegment(const SymbolTable& symbols) {
  // By SizeCheck::Relation.
  constexpr std::array kOpcodes = {SizeOpcode::kExpectEqual, SizeOpcode::kExpectAtMost,
                                   SizeOpcode::kExpectBroadcast};
  symbols_ = &symbols;
  computed_.clear();
  for (const auto& [left, relation, right, place] : symbols.checks) {
    if (program_.messages.empty() || program_.messages.back() != place)
      program_.messages.push_back(place);
    const runtime::SizeInstruction expectation = {
        kOpcodes[static_cast<size_t>(relation)], 0, Compute(left), Compute(right),
        static_cast<int32_t>(program_.messages.size() - 1)};
    program_.code.push_back(expectation);
  }
}

SizeCodeWriter::Register SizeCodeWriter::NewRegister(int64_t initial) {
  program_.initial_sizes.push_back(initial);
  return static_cast<Register>(program_.initial_sizes.size() - 1);
}

SizeCodeWriter::Register SizeCodeWriter::Emit(SizeOpcode opcode, Register a, Register b,
                                              Register c) {
  return program_.code.emplace_back(opcode, NewRegister(0), a, b, c).to;
}

SizeCodeWriter::Register SizeCodeWriter::List(const Sizes& sizes) {
  for (const Size& size : sizes) Compute(size);
  const auto first = static_cast<Register>(program_.initial_sizes.size());
  for (const Size& size : sizes) {
    if (size.IsFixed()) {
      NewRegister(size.value());
    } else {
      Emit(SizeOpcode::kMax, Compute(size), Compute(size));
    }
  }
  return first;
}

SizeCodeWriter::Register SizeCodeWriter::Compute(const Expr& formula) {
  if (formula.Is(ExprKind::kInt)) {
    const auto [entry, is_new] = constants_.try_emplace(formula.int_value());
    if (is_new) entry->second = NewRegister(SaturateSize(formula.int_value()));
    return entry->second;
  }
  if (const auto found = computed_.find(formula); found != computed_.end()) return found->second;
  const Register result = ComputeAnew(formula);
  return computed_[formula] = result;
}

SizeCodeWriter::Register SizeCodeWriter::ComputeAnew(const Expr& formula) {
  if (formula.Is(ExprKind::kSymbol)) {
    const auto& [kind, input, place, type, definition] = symbols_->sources[formula.id()];
    if (kind == SymbolSource::Kind::kFormula) return Compute(definition);
    SizeOpcode opcode =
        type == DType::kInt64 ? SizeOpcode::kInt64Element : SizeOpcode::kInt32Element;
    if (type == DType::kBool) opcode = SizeOpcode::kBoolElement;
    return Emit(kind == SymbolSource::Kind::kDimension ? SizeOpcode::kDimension : opcode, input,
                static_cast<int32_t>(place));
  }
  // All that the normal form of a Size has.
  constexpr std::array<std::pair<ExprKind, SizeOpcode>, 8> kOpcodes = {{
      {ExprKind::kAdd, SizeOpcode::kAdd},
      {ExprKind::kMul, SizeOpcode::kMultiply},
      {ExprKind::kFloorDiv, SizeOpcode::kFloorDivide},
      {ExprKind::kMin, SizeOpcode::kMin},
      {ExprKind::kMax, SizeOpcode::kMax},
      {ExprKind::kLess, SizeOpcode::kIsLess},
      {ExprKind::kEqual, SizeOpcode::kIsEqual},
      {ExprKind::kSelect, SizeOpcode::kSelect},
  }};
  const auto* entry =
      std::ranges::find_if(kOpcodes, [&](const auto& pair) { return formula.Is(pair.first); });
  CHECK(entry != kOpcodes.end()) << ToString(formula) << " is no size";
  std::array<Register, 3> operands = {};
  for (size_t k = 0; k < formula.operands().size(); ++k) operands[k] = Compute(formula[k]);
  return Emit(entry->second, operands[0], operands[1], operands[2]);
}

}  // namespace hone::driver
