#include "tools/cli/console.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"

namespace hone::cli {

absl::Status PrintResult(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return absl::ErrnoToStatus(errno, "cannot write to standard output");
  }
  return absl::OkStatus();
}

absl::Status PrintResult(Form form, const Description& result) {
  return PrintResult(form == Form::kJson ? Dump(result.json) : result.text);
}

bool PrintsToTerminal() { return isatty(STDOUT_FILENO) != 0; }

void PrintProgress(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void PrintNote(std::string_view message) { PrintProgress(absl::StrCat("hone: ", message, "\n")); }
void PrintWarning(std::string_view message) { PrintNote(absl::StrCat("warning: ", message)); }
void PrintError(std::string_view message) { PrintNote(absl::StrCat("error: ", message)); }

}  // namespace hone::cli
