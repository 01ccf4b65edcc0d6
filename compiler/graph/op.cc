#include "compiler/graph/op.h"

#include <algorithm>
#include <array>

namespace hone {
namespace {

struct OpEntry {
  Op op;
  std::string_view name;
  OperandCount operands;
};

constexpr std::array kOps = {
#define HONE_ENTRY(op, name, fewest, most) OpEntry{Op::op, name, {fewest, most}},
    HONE_OPS(HONE_ENTRY)
#undef HONE_ENTRY
};

}  // namespace

std::string_view OpName(Op op) { return kOps[static_cast<size_t>(op)].name; }

OperandCount OperandCountOf(Op op) { return kOps[static_cast<size_t>(op)].operands; }

std::optional<Op> FindOp(std::string_view name) {
  const auto* entry = std::ranges::find(kOps, name, &OpEntry::name);
  return entry == kOps.end() ? std::nullopt : std::optional(entry->op);
}

}  // namespace hone
