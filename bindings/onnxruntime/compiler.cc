#include "bindings/onnxruntime/compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>

#include "bindings/onnxruntime/onnx_writer.h"

namespace hone::provider {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

// Found when the library is loaded, since its path may be relative to a folder that is then left.
const fs::path kProgram = [] {
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&CompilePart), &library);
  std::error_code ignored;
  return fs::canonical(library.dli_fname, ignored).parent_path().parent_path() / "bin/hone";
}();

std::string Read(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// A model's file, and the commands on it.
class Workbench {
 public:
  Workbench() {
    std::string path = fs::temp_directory_path() / "hone-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) Throw("cannot create " + path + ": " + strerror(errno));
    folder_ = path;
  }
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;
  ~Workbench() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  fs::path model() const { return folder_ / "part.onnx"; }

  // Gives the command's report, or no object if it failed.
  Json Run(const std::string& command, Words words) const {
    words.insert(words.begin(), {kProgram, command, model(), "--json"});
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    constexpr int kAnew = O_WRONLY | O_CREAT | O_TRUNC;
    const fs::path result = folder_ / "result";
    const fs::path messages = folder_ / "messages";
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, result.c_str(), kAnew, 0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, messages.c_str(), kAnew, 0600);
    pid_t process = 0;
    const int cause =
        posix_spawn(&process, kProgram.c_str(), &files, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (cause != 0) Throw("cannot start " + kProgram.string() + ": " + strerror(cause));
    // A program that ignores SIGCHLD gets no status, and then the report alone tells.
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
    if (WIFSIGNALED(status)) Throw(command + " was ended by " + strsignal(WTERMSIG(status)));
    return status == 0 ? Json::parse(Read(result), nullptr, /*allow_exceptions=*/false) : Json();
  }

  // Of the last command.
  std::string Error() const {
    constexpr std::string_view kPrefix = "hone: error: ";
    const std::string text = Read(folder_ / "messages");
    const size_t start = text.find(kPrefix);
    return start == std::string::npos ? text : text.substr(start + kPrefix.size());
  }

 private:
  fs::path folder_;
};

// Of "x:[1,8] y:[1,8]", what concerns the part. A part that starts within the graph may have open
// sizes that the option cannot name, so it keeps the defaults.
std::string ShapesFor(const Part& part, const std::string& shapes) {
  if (std::ranges::any_of(part.inputs, [](Ort::ConstValueInfo input) {
        return !input.IsRequiredGraphInput() && !input.IsOptionalGraphInput();
      })) {
    return "";
  }
  std::string kept;
  std::istringstream entries(shapes);
  for (std::string entry; std::getline(entries >> std::ws, entry, ']');) {
    const std::string name = entry.substr(0, entry.rfind(':'));
    if (std::ranges::any_of(part.inputs, [&](auto input) { return input.GetName() == name; }))
      kept += entry + "] ";
  }
  return kept;
}

Words FlagsFor(const Part& part, const Options& options) {
  Words words;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  add("--db", options.database);
  add("--threads", options.threads);
  add("--precision", options.precision);
  std::istringstream sets(options.typical_shapes);
  for (std::string shapes; std::getline(sets, shapes, ';');)
    add("--typical-shapes", ShapesFor(part, shapes));
  return words;
}

Words With(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Unsupported Explain(const Workbench& bench, const Part& part) {
  const std::string error = bench.Error();
  const Json outline = bench.Run("inspect", {});
  if (outline.is_object() && outline.at("unsupported").empty() && !outline.contains("problem"))
    Throw(error);
  Unsupported unsupported = {.nodes = {}, .reason = error};
  if (outline.is_object()) {
    for (const Json& name : outline.at("refused_nodes"))
      unsupported.nodes.push_back(std::stoul(name.get<std::string>()));
  }
  if (unsupported.nodes.empty()) unsupported.nodes = part.nodes;
  return unsupported;
}

}  // namespace

void Options::Set(const std::string& name, std::string value) {
  const std::map<std::string, std::string*> fields = {
      {"cache", &cache},     {"db", &database},      {"precision", &precision},
      {"threads", &threads}, {"tune", &tuning_time}, {"typical_shapes", &typical_shapes}};
  if (!fields.contains(name)) {
    Throw("there is no option '" + name +
              "', only cache, db, precision, threads, tune and typical_shapes",
          ORT_INVALID_ARGUMENT);
  }
  *fields.at(name) = std::move(value);
}

std::variant<Compiled, Unsupported> CompilePart(Ort::ConstGraph graph, const Division& division,
                                                const Part& part, const Options& options) {
  const Workbench bench;
  WriteOnnx(graph, division, part, bench.model());
  const Words flags = FlagsFor(part, options);
  const Words cached = With(
      flags, options.cache.empty() ? Words{"--cache"} : Words{"--cache-folder", options.cache});
  Json report;
  if (!options.tuning_time.empty()) {
    report = bench.Run("compile", With(cached, {"--strict"}));
    if (!report.is_object() &&
        !bench.Run("tune", With(flags, {"--missing", "--time", options.tuning_time})).is_object()) {
      return Explain(bench, part);
    }
  }
  if (!report.is_object()) report = bench.Run("compile", cached);
  if (!report.is_object()) return Explain(bench, part);
  return Compiled{.library = report.at("output"),
                  .summary = std::to_string(part.nodes.size()) + " nodes as " +
                             report.at("kernels").dump() + " kernels, " +
                             report.at("from_records").dump() + " from records, " +
                             (report.at("cached") ? "found in the cache" : "compiled now")};
}

}  // namespace hone::provider
