// A network as units that run side by side. Each sends its tensor to its readers as a stream, one
// element a cycle at most, in the order of the tensor's memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/pipeline.h"
#include "compiler/tensor/workload.h"
#include "hardware/circuit/range.h"

namespace hone::hardware {

inline constexpr int64_t kMostElements = int64_t{1} << 24;    // Of all streams, and of all weights.
inline constexpr int64_t kMostIterations = int64_t{1} << 32;  // Of one unit.

struct Unit {
  enum class Kind : uint8_t { kInput, kCompute, kOutput };

  Kind kind = Kind::kCompute;
  DType type = DType::kInt8;
  // Its axes are in the order of the stream. A read has one index: a position in the stream of the
  // unit that it names, or in a constant.
  Stage stage;
  int result = 0;    // Which of the stage's values it sends.
  std::string name;  // Of the port, or what it computes. It is the user's text.
  Range range = Range::Of(type);

  Shape Extents() const;
  int64_t Elements() const;
  int64_t Iterations() const { return ElementCount(Extents()); }
};

struct Weights {
  Array values;
  Range range;
};

struct Dataflow {
  std::vector<Unit> units;  // Senders first. Ports are in the model's order.
  std::vector<Weights> constants;
  std::vector<Shape> output_shapes;

  static bool ReadsConstant(const Expr& read) { return read.id() < 0; }
  const Weights& ConstantOf(const Expr& read) const { return constants[~read.id()]; }
  std::vector<int> UnitsOf(Unit::Kind kind) const;
};

// Refuses what hardware cannot do, with the cure.
absl::StatusOr<Dataflow> ToDataflow(const driver::Network& network);

// Everything but the weights' values and the names.
std::string ToString(const Dataflow& dataflow);

// Those of sums of products for one inference, without the ones on padding.
int64_t CountMultiplyAdds(const Dataflow& dataflow);

}  // namespace hone::hardware
