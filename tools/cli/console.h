// Results go to standard output; everything else goes to standard error.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "support/description.h"

namespace hone::cli {

enum class Form : uint8_t { kText, kJson };

absl::Status PrintResult(std::string_view text);
absl::Status PrintResult(Form form, const Description& result);
bool PrintsToTerminal();

void PrintProgress(std::string_view text);

// These add a prefix and end the line.
void PrintNote(std::string_view message);
void PrintWarning(std::string_view message);
void PrintError(std::string_view message);

}  // namespace hone::cli
