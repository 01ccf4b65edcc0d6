#include "compiler/frontend/own_state.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "compiler/graph/state_names.h"

namespace hone::frontend {
namespace {

constexpr const char* kHasRunName = "hone_has_run";

}  // namespace

ValueOr OwnState::Read(const std::string& name, const Array& first) {
  names_.push_back(name);
  ValueOr kept = writer_.Parameter(name, Type::Of(first));
  const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
  if (std::ranges::all_of(std::span(first.data(), first.byte_size()), is_zero)) return kept;
  if (!has_run_) has_run_ = writer_.Parameter(kHasRunName, Type::Tensor(DType::kBool, {}));
  return writer_.Call(Op::kWhere, {*has_run_, kept, writer_.Constant(first)});
}

void OwnState::Finish(const std::vector<TypedValue>& last, std::vector<TypedValue>& outputs,
                      std::vector<std::string>& names) {
  outputs.insert(outputs.end(), last.begin(), last.end());
  if (has_run_) {
    outputs.push_back(writer_.Scalar(DType::kBool, 1));
    names_.emplace_back(kHasRunName);
  }
  for (const std::string& name : names_) names.push_back(absl::StrCat(kNextStatePrefix, name));
}

}  // namespace hone::frontend
