// What torch.export.save wrote, as plain data.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"
#include "support/files.h"

namespace hone::frontend::torch {

struct Graph;

struct Argument {
  // Element types, layouts and memory formats are integers, and a device is its kind's name.
  enum class Kind : uint8_t { kNone, kBool, kInt, kFloat, kText, kName, kList, kGraph, kOther };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text = {};  // For kOther, what it is.
  std::vector<Argument> items = {};
  std::shared_ptr<const Graph> graph = {};
};

struct Extent {
  std::string formula;  // In SymPy's srepr. Empty if it is fixed.
  std::optional<int64_t> example;

  std::optional<int64_t> fixed() const { return formula.empty() ? example : std::nullopt; }
};

// A tensor as PyTorch saw it while tracing.
struct Layout {
  // A complex tensor has a further last axis in hone, with its two parts.
  absl::StatusOr<DType> type;
  bool is_complex = false;
  std::vector<Extent> sizes;
  std::vector<Extent> strides;
  Extent offset;
};

struct Node {
  std::string name;
  std::string target;
  std::vector<std::pair<std::string, Argument>> arguments;
  std::vector<Argument> outputs;
};

struct Graph {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<Node> nodes;
  std::map<std::string, Layout> layouts;
  std::map<std::string, Extent> integers;
};

// The keys that lead to a leaf of nested tuples and dictionaries.
using Path = std::vector<std::string>;

struct Weight {
  absl::StatusOr<Array> value;  // Its error matters only if it is used.
  std::string storage;          // Weights that share memory have the same.
};

struct Port {
  enum class Role : uint8_t { kUser, kWeight, kUpdatedInput, kOther };

  Role role = Role::kUser;
  // The weight's name. For an output, that or the name of the graph's input that it updates.
  std::string name = {};
  Path path = {};  // Of the user's.
};

struct Range {
  std::optional<int64_t> least;
  std::optional<int64_t> most;
};

struct Program {
  Graph graph;
  std::vector<Port> inputs;  // One for each of the graph's.
  std::vector<Port> outputs;
  std::map<std::string, Weight> weights;
  // The graph is right only for sizes that meet these.
  std::map<std::string, Range> ranges;
  std::vector<std::string> guards;  // In Python.
};

// The weights borrow the file. Nothing is unpickled.
absl::StatusOr<Program> ReadProgram(const FileContents& file);

// Parts of that. The second gives the entries of a folder's configuration.
struct StoredWeight {
  std::string file;
  std::optional<Layout> layout;  // Absent if it is pickled.
};
absl::StatusOr<Program> DecodeProgram(std::string_view json);
absl::StatusOr<std::map<std::string, StoredWeight>> DecodeWeights(std::string_view json);

// From a value of the schema's ScalarType.
absl::StatusOr<DType> DecodeElementType(int64_t code);

}  // namespace hone::frontend::torch
