#include "compiler/codegen/c/outside_programs.h"

#include "absl/strings/str_cat.h"
#include "llvm/Support/Program.h"
#include "support/files.h"
#include "support/status.h"

namespace hone::codegen {

std::optional<std::string> FindProgram(std::string_view name) {
  const llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
  return path ? std::optional(*path) : std::nullopt;
}

absl::StatusOr<std::string> RunProgram(const std::string& folder,
                                       const std::vector<std::string>& words,
                                       unsigned most_seconds) {
  const std::string output = folder + "/output";
  const std::string errors = folder + "/errors";
  std::string failure;
  const int status = llvm::sys::ExecuteAndWait(
      words[0], std::vector<llvm::StringRef>(words.begin(), words.end()), std::nullopt,
      {llvm::StringRef(""), llvm::StringRef(output), llvm::StringRef(errors)}, most_seconds, 0,
      &failure);
  HONE_ASSIGN_OR_RETURN(const FileContents printed, ReadFile(status == 0 ? output : errors));
  if (status == 0) return std::string(printed.bytes);
  constexpr size_t kLongestQuote = 2000;
  return absl::FailedPreconditionError(
      absl::StrCat(words[0], " failed: ", failure, printed.bytes.substr(0, kLongestQuote)));
}

}  // namespace hone::codegen
