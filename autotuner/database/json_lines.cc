#include "autotuner/database/json_lines.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "support/sha256.h"
#include "support/status.h"
#include "support/text_lines.h"

namespace hone::autotuner {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kHeaderType = "hone-records";
constexpr int64_t kJsonLinesVersion = 1;

Json ToJson(const Platform& p) {
  return {{"kind", p.kind},
          {"model", p.model},
          {"features", p.features},
          {"threads", p.threads},
          {"codegen_version", p.codegen_version},
          {"trace_version", p.trace_version}};
}

Json ToJson(const StartItem& /*item*/) {
  return {{"type", kHeaderType}, {"version", kJsonLinesVersion}};
}

Json ToJson(const WorkloadItem& item) {
  return {{"type", "workload"}, {"key", item.key}, {"definition", item.definition}};
}

Json ToJson(const RecordItem& item) {
  const Record& record = item.record;
  return {{"type", "record"},
          {"id", record.id},
          {"workload", item.workload},
          {"platform", ToJson(item.platform)},
          {"date", record.date},
          {"outcome", OutcomeName(record.outcome)},
          {"detail", record.detail},
          {"relative_time", record.relative_time},
          {"seconds", record.seconds},
          {"incumbent", record.incumbent ? Json(*record.incumbent) : Json()},
          {"incumbent_seconds", record.incumbent_seconds},
          {"trace", record.trace}};
}

Json ToJson(const SelectionItem& item) {
  return {{"type", "selection"}, {"first_guess", item.first_guess}, {"best", item.best}};
}

Json ToJson(const VerdictItem& item) {
  return {{"type", "verdict"},
          {"network", item.network},
          {"platform", ToJson(item.platform)},
          {"date", item.date},
          {"untuned_seconds", item.verdict.untuned_seconds},
          {"tuned_seconds", item.verdict.tuned_seconds},
          {"use_tuned", item.verdict.use_tuned}};
}

// Reads an object's fields. The first that is missing or wrong leaves its error in `status`.
class Fields {
 public:
  Fields(const Json& object, absl::Status& status) : object_(object), status_(status) {}

  std::string Text(const char* name) const { return Get<std::string>(name, IsText, "a string"); }
  bool Flag(const char* name) const { return Get<bool>(name, IsFlag, "true or false"); }
  int64_t Count(const char* name) const { return Get<int64_t>(name, IsCount, "a whole number"); }
  double Time(const char* name) const { return Get<double>(name, IsTime, "a number, 0 or more"); }
  std::vector<double> Times(const char* name) const {
    const auto are_times = [](const Json& j) {
      return j.is_array() && std::ranges::all_of(j, IsTime);
    };
    return Get<std::vector<double>>(name, are_times, "a list of numbers, 0 or more");
  }
  std::optional<int64_t> OptionalCount(const char* name) const {
    return Find(name).is_null() ? std::nullopt : std::optional(Count(name));
  }
  Fields Object(const char* name) const {
    Require(Find(name).is_object(), name, "an object");
    return {Find(name), status_};
  }
  void Require(bool holds, const char* name, const char* expected) const {
    if (!holds) status_.Update(InvalidError("\"", name, "\" should be ", expected));
  }

 private:
  static bool IsText(const Json& j) { return j.is_string(); }
  static bool IsFlag(const Json& j) { return j.is_boolean(); }
  static bool IsTime(const Json& j) { return j.is_number() && j.get<double>() >= 0; }
  static bool IsCount(const Json& j) {
    return j.is_number_unsigned() && j.get<uint64_t>() <= std::numeric_limits<int64_t>::max();
  }

  const Json& Find(const char* name) const {
    static const Json kAbsent;
    const auto found = object_.find(name);
    return found == object_.end() ? kAbsent : *found;
  }

  template <typename T>
  T Get(const char* name, bool (*is_valid)(const Json&), const char* expected) const {
    const Json& value = Find(name);
    Require(is_valid(value), name, expected);
    return is_valid(value) ? value.get<T>() : T();
  }

  const Json& object_;
  absl::Status& status_;
};

Platform ParsePlatform(const Fields& p) {
  return {p.Text("kind"),
          p.Text("model"),
          p.Text("features"),
          p.Count("threads"),
          p.Count("codegen_version"),
          p.Count("trace_version")};
}

ArchiveItem ParseItem(const std::string& type, const Fields& fields) {
  if (type == "workload") {
    WorkloadItem item{fields.Text("key"), fields.Text("definition")};
    fields.Require(item.key == Sha256(item.definition), "key", "the SHA-256 of the definition");
    return item;
  }
  if (type == "selection") return SelectionItem{fields.Count("first_guess"), fields.Count("best")};
  if (type == "verdict") {
    return VerdictItem{
        fields.Text("network"),
        ParsePlatform(fields.Object("platform")),
        {fields.Time("untuned_seconds"), fields.Time("tuned_seconds"), fields.Flag("use_tuned")},
        fields.Text("date")};
  }
  fields.Require(type == "record", "type", "workload, record, selection or verdict");
  const std::optional<Outcome> outcome = ParseOutcome(fields.Text("outcome"));
  fields.Require(outcome.has_value(), "outcome", "measured, guessed or a kind of failure");
  RecordItem item{fields.Text("workload"),
                  ParsePlatform(fields.Object("platform")),
                  {.id = fields.Count("id"),
                   .trace = fields.Text("trace"),
                   .outcome = outcome.value_or(Outcome::kGuessed),
                   .detail = fields.Text("detail"),
                   .seconds = fields.Times("seconds"),
                   .incumbent_seconds = fields.Times("incumbent_seconds"),
                   .incumbent = fields.OptionalCount("incumbent"),
                   .relative_time = fields.Time("relative_time"),
                   .date = fields.Text("date")}};
  // The date is what tells a copy of a record from another trial of its schedule.
  fields.Require(!item.record.date.empty(), "date", "the time of the trial");
  return item;
}

absl::Status CheckHeader(const Fields& fields) {
  const int64_t version = fields.Count("version");
  if (version <= kJsonLinesVersion) return absl::OkStatus();
  return UnsupportedError("written by a newer hone (format ", version, "; this one reads ",
                          kJsonLinesVersion, "); upgrade hone");
}

// Copying a value recurses, and no item nests more deeply than this.
Json ParseShallow(std::string_view line) {
  constexpr int kDeepest = 8;
  const auto keep = [](int depth, Json::parse_event_t, const Json&) { return depth <= kDeepest; };
  return Json::parse(line, keep, /*allow_exceptions=*/false);
}

}  // namespace

absl::Status WriteJsonLines(ItemSource source, OutputFile& file) {
  constexpr size_t kBufferBytes = size_t{1} << 20U;
  std::string buffer;
  HONE_RETURN_IF_ERROR(source([&](const ArchiveItem& item) {
    const Json json = std::visit([](const auto& each) { return ToJson(each); }, item);
    absl::StrAppend(&buffer, json.dump(-1, ' ', false, Json::error_handler_t::replace), "\n");
    return buffer.size() < kBufferBytes ? absl::OkStatus() : file.Append(std::exchange(buffer, {}));
  }));
  return file.Append(buffer);
}

absl::Status ReadJsonLines(const std::string& path, ItemSink sink) {
  HONE_ASSIGN_OR_RETURN(const FileContents file, ReadFile(path));
  bool has_header = false;
  HONE_RETURN_IF_ERROR(ForEachLine(path, file.bytes, [&](std::string_view line) -> absl::Status {
    const Json json = ParseShallow(line);
    absl::Status status;
    const Fields fields(json, status);
    const std::string type = fields.Text("type");
    if (type == kHeaderType) {
      has_header = true;
      status.Update(CheckHeader(fields));
      return status.ok() ? sink(StartItem{}) : status;
    }
    if (!has_header) return InvalidError("not a file that 'hone db export' wrote");
    if (!json.is_object()) return InvalidError("not a JSON object; the file may be cut short");
    const ArchiveItem item = ParseItem(type, fields);
    return status.ok() ? sink(item) : status;
  }));
  return has_header ? absl::OkStatus() : InvalidError(path, ": the file is empty");
}

}  // namespace hone::autotuner
