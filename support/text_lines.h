// Reads text files line by line, as editors and shells on any system save them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "support/status.h"

namespace hone {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

inline bool IsUtf16(std::string_view text) {
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
}

// Gives `read` each line that is not blank, trimmed, and puts "PATH:LINE" before its failure.
inline absl::Status ForEachLine(const std::string& path, std::string_view text,
                                absl::FunctionRef<absl::Status(std::string_view)> read) {
  constexpr size_t kLongestLine = size_t{16} << 20U;
  if (IsUtf16(text)) return InvalidError(path, ": the file is UTF-16 text; save it as UTF-8");
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  int64_t number = 0;
  for (std::string_view line : absl::StrSplit(text, line_end)) {
    ++number;
    // Files that were joined have a mark at the start of each.
    line = absl::StripAsciiWhitespace(absl::StripPrefix(line, kByteOrderMark));
    if (line.empty()) continue;
    const absl::Status status =
        line.size() > kLongestLine ? InvalidError("the line is longer than 16 MiB") : read(line);
    if (!status.ok()) return At(absl::StrCat(path, ":", number), status);
  }
  return absl::OkStatus();
}

}  // namespace hone
