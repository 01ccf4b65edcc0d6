// What every job takes. The fields are the flags of docs/cli.md, and messages call them so.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "autotuner/tuning.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/target/target.h"

namespace hone::api {

// Hears what happens during a job. This one ignores it all.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void Note(std::string_view /*message*/) {}
  virtual void Warn(std::string_view /*message*/) {}

  // Each search has a start, progress several times a second, and an end. It stops early once the
  // flag that the first gives is true.
  virtual const std::atomic<bool>* SearchStarts(std::optional<double> /*seconds*/,
                                                std::optional<int64_t> /*trials*/) {
    return nullptr;
  }
  virtual void SearchProgresses(const autotuner::TuneProgress& /*progress*/) {}
  virtual void SearchEnds() {}

  static Listener& Deaf() {
    static Listener deaf;
    return deaf;
  }
};

// An empty path is not given.
struct CommonOptions {
  std::string model;
  std::string output;
  std::string database;
  std::string target;
  std::vector<std::string> more_targets;  // Only `compile` takes them.
  Precision precision = Precision::kFloat32;
  std::string budget;  // For --target verilog.
  std::vector<std::string> devices;
  std::string credentials;
  int threads = 0;
  std::vector<frontend::NamedShape> input_shapes;
  std::vector<std::vector<frontend::NamedShape>> typical_shapes;
  std::vector<std::string> state;  // Each is "OUTPUT=INPUT".
  std::string entry;               // The function to take for @main.
  std::string params;
  bool random_params = false;
  Listener* listener = &Listener::Deaf();
};

// `database`, or else the user's own. Empty if the user has no cache folder.
std::string DatabasePath(const CommonOptions& options);

// Such a file can be read twice, whereas looking into a pipe drains it.
bool IsRegularFile(const std::string& path);
// Whether `model` names a compiled library.
bool IsLibrary(const std::string& model);

// Of the jobs that run a model.
struct RunningOptions : CommonOptions {
  std::string input;
};

}  // namespace hone::api
