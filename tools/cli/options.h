// What the command line asks for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "autotuner/tuning.h"
#include "compiler/frontend/input_shapes.h"
#include "compiler/quantize/histogram.h"
#include "compiler/quantize/partition.h"
#include "compiler/target/target.h"

namespace hone {

// Flags that every command has. An empty path was not given.
struct CommonOptions {
  std::string model;
  std::string output;
  std::string database;
  std::string target;
  std::vector<std::string> more_targets;  // Only `compile` takes them.
  Precision precision = Precision::kFloat32;
  std::vector<std::string> devices;
  std::string credentials;
  int threads = 0;
  std::vector<NamedShape> input_shapes;
  std::vector<std::vector<NamedShape>> typical_shapes;
  std::string entry;  // The function to take for @main.
  std::string params;
  bool random_params = false;
  bool json = false;
};

struct TuneCommand : CommonOptions {
  std::optional<double> seconds;
  std::optional<int64_t> trials;
  uint64_t seed = 0;
  bool missing = false;
  std::optional<Shard> shard;
  bool no_early_stop = false;
  bool progress_lines = false;
};

// Tunes each of `models` in turn, with the other flags.
struct BenchCommand : TuneCommand {
  std::vector<std::string> models;
  std::string libraries;
  std::string history;
  std::string commit;
};

enum class Emit : uint8_t { kNothing, kGraph, kLoops, kLlvm, kAssembly, kSource };

enum class OutputFormat : uint8_t { kDefault, kModelLibrary, kBundle };

struct CompileCommand : CommonOptions {
  bool strict = false;
  Emit emit = Emit::kNothing;
  OutputFormat format = OutputFormat::kDefault;
  std::string module_name = "default";  // For --target c, or a bundle.
  bool uses_cache = false;
  std::string cache_folder;
};

enum class LanguagePass : uint8_t {
  kNormalForm,
  kDeadCode,
  kPartialEvaluation,
  kGradient,
  kPartition,
  kPartitionFullyIntegral,
  kOptimize
};

struct OptCommand : CommonOptions {
  std::vector<LanguagePass> passes;
};

struct QuantizeCommand : CommonOptions {
  std::string samples;
  std::string profile;
  std::string saved_profile;
  Calibration calibration;
  std::vector<std::string> keep_float;
  PartitionMode partition = PartitionMode::kDisabled;
};

struct InspectCommand : CommonOptions {};

// Flags of the commands that run a model.
struct RunningOptions : CommonOptions {
  std::string input;
};

struct RunCommand : RunningOptions {
  int repeat = 0;
  bool profile = false;
  std::string trace;
};

struct VerifyCommand : RunningOptions {
  std::string expected;
  std::string source;  // --model, from which the library was compiled.
  std::string dump;
};

enum class DbAction : uint8_t {
  kList,
  kShow,
  kMerge,
  kExport,
  kImport,
  kPrune,
  kFreeze,
  kTrain,
  kEvaluate
};

struct DbCommand : CommonOptions {
  DbAction action = DbAction::kList;
  std::string key;
  std::vector<std::string> files;
  std::optional<int64_t> keep;
  bool outdated = false;
  bool strict = false;
};

struct ReportCommand : CommonOptions {};

struct DoctorCommand : CommonOptions {};

// The agent reads its own flags.
struct ServeCommand {
  std::vector<std::string> arguments;
};

struct WorkerCommand {};

// --help and --version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<PrintCommand, TuneCommand, CompileCommand, RunCommand, VerifyCommand,
                             BenchCommand, OptCommand, QuantizeCommand, InspectCommand, DbCommand,
                             ReportCommand, DoctorCommand, ServeCommand, WorkerCommand>;

}  // namespace hone
