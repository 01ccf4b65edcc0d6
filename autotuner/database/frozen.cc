#include "autotuner/database/frozen.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "autotuner/database/archive.h"
#include "autotuner/database/schema.h"
#include "compiler/codegen/resolve_target.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text_lines.h"

namespace hone::autotuner {
namespace {

constexpr std::string_view kHeader = "hone-schedules";
constexpr int kFormatVersion = 1;
constexpr size_t kKeyLength = 64;

// Lines are a word and its value, and no word comes twice.
using Entries = std::map<std::string, std::string, std::less<>>;

absl::Status ReadEntry(std::string_view line, Entries& entries) {
  if (line.starts_with('#')) return absl::OkStatus();
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  const std::string_view value = absl::StripAsciiWhitespace(line.substr(word.size()));
  if (int version = 0;
      word == kHeader && (!absl::SimpleAtoi(value, &version) || version > kFormatVersion)) {
    return UnsupportedError("written by a newer hone (format ", value.substr(0, 16),
                            "; this one reads ", kFormatVersion, "); upgrade hone");
  }
  const bool is_key = word.size() == kKeyLength && std::ranges::all_of(word, absl::ascii_isxdigit);
  constexpr std::string_view kWords[] = {kHeader,   "cpu",     "features",
                                         "threads", "codegen", "schedules"};
  if (!is_key && std::ranges::count(kWords, word) == 0) {
    return InvalidError("expected a workload's key and its schedule",
                        word.starts_with("<<<<<<<") ? "; resolve the merge conflict" : "");
  }
  return entries.emplace(word, value).second ? absl::OkStatus()
                                             : InvalidError(word, " is given twice");
}

absl::StatusOr<int> ReadCount(const Entries& entries, std::string_view word, int least) {
  const auto found = entries.find(word);
  int count = 0;
  if (found == entries.end() || !absl::SimpleAtoi(found->second, &count) || count < least) {
    return InvalidError("expected a line '", word, " N'; the file may be cut short");
  }
  return count;
}

absl::StatusOr<FrozenFile> Load(const std::string& path, Entries entries) {
  HONE_ASSIGN_OR_RETURN(const int threads, ReadCount(entries, "threads", 1));
  HONE_ASSIGN_OR_RETURN(const int codegen, ReadCount(entries, "codegen", 1));
  // This line comes last, since a trace that was cut short might still replay.
  HONE_ASSIGN_OR_RETURN(const int expected, ReadCount(entries, "schedules", 0));
  const auto found = std::ranges::count_if(
      entries, [](const auto& entry) { return entry.first.size() == kKeyLength; });
  if (found != expected) {
    return InvalidError("the file has ", found, " schedules, but its last line says ", expected,
                        "; restore it, or run 'hone db freeze' again");
  }
  const std::vector<std::string> features =
      absl::StrSplit(entries["features"], absl::ByAsciiWhitespace(), absl::SkipEmpty());
  HONE_ASSIGN_OR_RETURN(Target target, codegen::DescribeTarget(entries["cpu"], features, threads));
  Platform platform = PlatformOf(target);
  platform.codegen_version = codegen;

  HONE_ASSIGN_OR_RETURN(SqlConnection sql, ConnectToMemory(path));
  const auto source = [&](ItemSink sink) -> absl::Status {
    for (const auto& [key, steps] : entries) {
      if (key.size() != kKeyLength) continue;
      const Record record{
          .id = 1, .trace = absl::StrReplaceAll(steps, {{";", "\n"}}), .relative_time = 1};
      HONE_RETURN_IF_ERROR(sink(WorkloadItem{key, ""}));
      HONE_RETURN_IF_ERROR(sink(RecordItem{key, platform, record}));
      HONE_RETURN_IF_ERROR(sink(SelectionItem{record.id, record.id}));
    }
    return absl::OkStatus();
  };
  HONE_RETURN_IF_ERROR(MergeItems(sql, source).status());
  return FrozenFile{std::move(target), MakeDatabase(std::move(sql))};
}

}  // namespace

std::string PrintFrozen(const Target& target, std::vector<FrozenSchedule> schedules) {
  std::ranges::sort(schedules, {}, &FrozenSchedule::workload);
  std::string text = absl::StrCat(kHeader, " ", kFormatVersion, "\ncpu ", target.cpu, "\nfeatures ",
                                  absl::StrJoin(target.features, " "), "\nthreads ", target.threads,
                                  "\ncodegen ", PlatformOf(target).codegen_version, "\n");
  for (const auto& [workload, comment, trace] : schedules) {
    const std::string lines = schedule::ToString(trace);
    absl::StrAppend(&text, "\n# ", absl::StrReplaceAll(comment, {{"\n", " "}}), "\n", workload, " ",
                    absl::StrReplaceAll(absl::StripAsciiWhitespace(lines), {{"\n", "; "}}), "\n");
  }
  absl::StrAppend(&text, "\nschedules ", schedules.size(), "\n");
  return text;
}

bool IsFrozenFile(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return false;
  const absl::StatusOr<FileContents> file = ReadFile(path);
  if (!file.ok()) return false;
  if (IsUtf16(file->bytes)) return true;  // Reading it says how to cure that.
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(file->bytes, kByteOrderMark), absl::ByAnyChar("\r\n"),
                      absl::SkipWhitespace())) {
    const std::string_view text = absl::StripLeadingAsciiWhitespace(line);
    if (!text.starts_with('#')) return text.starts_with(kHeader);
  }
  return false;
}

absl::StatusOr<FrozenFile> ReadFrozenFile(const std::string& path) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  Entries entries;
  HONE_RETURN_IF_ERROR(ForEachLine(
      path, file.bytes, [&](std::string_view line) { return ReadEntry(line, entries); }));
  absl::StatusOr<FrozenFile> frozen = Load(path, std::move(entries));
  if (!frozen.ok()) return At(path, frozen.status());
  return frozen;
}

}  // namespace hone::autotuner
