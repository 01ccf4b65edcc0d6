// A TFLite model as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/frontend/tflite/table.h"
#include "compiler/graph/attributes.h"
#include "compiler/tensor/array.h"
#include "support/files.h"

namespace hone::frontend::tflite {

// A real number is scale * (integer - zero). There is one pair, or one for each place on `axis`.
struct Scaling {
  std::vector<double> scales;
  Ints zeros;
  int64_t axis = 0;

  friend bool operator==(const Scaling&, const Scaling&) = default;
};

struct TensorInfo {
  std::string name;
  // Integers of 4 bits are widened to 8. A complex tensor has a further last axis in hone.
  absl::StatusOr<DType> type;
  bool is_complex = false;
  bool is_variable = false;
  Shape shape;
  Shape open_shape;  // With -1 for the sizes that a caller may change.
  Scaling scaling;
  std::optional<absl::StatusOr<Array>> data;  // Its error matters only if it is used.

  bool IsQuantized() const { return !scaling.scales.empty(); }
};

struct Operation {
  std::string op;  // The schema's name. Nothing else can pass for one.
  Ints inputs;     // -1 for one that is omitted.
  Ints outputs;
  Table options;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  Ints inputs;
  Ints outputs;
  std::vector<Operation> operations;
};

struct Signature {
  std::string key;
  int64_t subgraph = 0;
  std::vector<std::pair<std::string, int64_t>> inputs;
  std::vector<std::pair<std::string, int64_t>> outputs;
};

// The numbers of tensors and subgraphs in it are valid, except those in options.
struct Model {
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
};

// It borrows the file.
absl::StatusOr<Model> DecodeModel(const FileContents& file);

}  // namespace hone::frontend::tflite
