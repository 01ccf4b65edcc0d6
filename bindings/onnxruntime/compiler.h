// Runs the hone program, so that none of the compiler is in ONNX Runtime's process.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "bindings/onnxruntime/ort.h"
#include "bindings/onnxruntime/parts.h"

namespace hone::provider {

struct Options {
  std::string database;
  std::string threads;
  std::string precision;
  std::string typical_shapes;  // Several are separated by semicolons.
  std::string tuning_time;
  std::string cache;

  // Throws for a name that is no option.
  void Set(const std::string& name, std::string value);
};

struct Compiled {
  std::string library;
  std::string summary;
};

struct Unsupported {
  std::vector<size_t> nodes;
  std::string reason;
};

// Throws if the cause of a failure is not in the part, but in the options or the machine.
std::variant<Compiled, Unsupported> CompilePart(Ort::ConstGraph graph, const Division& division,
                                                const Part& part, const Options& options);

}  // namespace hone::provider
