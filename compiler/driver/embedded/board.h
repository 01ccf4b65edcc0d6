// Runs a model's C on a Cortex-M in QEMU, and counts its instructions.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/driver/embedded/embedded_c.h"
#include "compiler/tensor/array.h"

namespace hone::driver {

struct WatchedStep {
  int64_t instructions = 0;
  std::vector<std::string> outputs;
};

struct BoardRun {
  std::vector<Array> outputs;
  int64_t instructions = 0;
  int64_t flash_bytes = 0;         // Code and weights, with what they need of the C library.
  int64_t ram_bytes = 0;           // The workspace and the stack, but not the inputs and outputs.
  std::vector<WatchedStep> steps;  // If the code is watched.
};

class Board {
 public:
  // An error names the program that is missing, or the processors that have boards.
  static absl::StatusOr<Board> For(const Target& target);

  // The module must have the default name. Thread-safe.
  absl::StatusOr<BoardRun> Run(const EmbeddedC& code, std::span<const Array> inputs) const;

  struct Model;

 private:
  Board(const Model& model, std::string compiler, std::string emulator)
      : model_(&model), compiler_(std::move(compiler)), emulator_(std::move(emulator)) {}

  const Model* model_;
  std::string compiler_;
  std::string emulator_;
};

}  // namespace hone::driver
