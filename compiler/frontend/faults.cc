#include "compiler/frontend/faults.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

std::string NodePlace(const std::string& node) { return absl::StrCat("node '", node, "'"); }

}  // namespace

void Faults::Add(const std::string& place, const absl::Status& status) {
  if (absl::IsUnimplemented(status)) return AddUnsupported(std::string(status.message()), place);
  if (status != Reported()) first_error_.Update(At(place, status));
}

void Faults::Add(const std::string& op, const std::string& node, const absl::Status& status) {
  if (!status.ok() && status != Reported()) nodes_.insert(node);
  if (!absl::IsUnimplemented(status)) return Add(absl::StrCat(op, " ", NodePlace(node)), status);
  AddUnsupported(absl::StrCat(op, " (", status.message(), ")"), NodePlace(node));
}

void Faults::AddUnknownOperator(const std::string& op, const std::string& node) {
  nodes_.insert(node);
  AddUnsupported(op, NodePlace(node));
}

void Faults::AddUnsupported(const std::string& what, const std::string& place) {
  ++unsupported_.try_emplace(what, Uses{place}).first->second.count;
}

std::vector<std::string> Faults::Unsupported() const {
  std::vector<std::string> lines;
  for (const auto& [what, uses] : unsupported_) {
    lines.push_back(absl::StrCat(what, ", at ", uses.first_place));
    if (uses.count > 1) absl::StrAppend(&lines.back(), " and ", uses.count - 1, " more");
  }
  return lines;
}

absl::Status Faults::Report() const {
  if (unsupported_.empty()) return first_error_;
  return UnsupportedError("the model uses what hone does not support:\n  ",
                          absl::StrJoin(Unsupported(), "\n  "));
}

}  // namespace hone::frontend
