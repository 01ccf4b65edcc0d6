// NumPy's .npy and .npz files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"
#include "support/files.h"

namespace hone::frontend {

struct NamedArray {
  std::string name;
  Array array;
};

// The arrays of an .npz file, in its order. An .npy file, which is told apart by its content, gives
// one array with an empty name.
absl::StatusOr<std::vector<NamedArray>> ReadNpz(const std::string& path);
absl::StatusOr<std::vector<NamedArray>> ReadArrays(const FileContents& file);

// Writes an uncompressed archive into the empty `file`, and leaves it to the caller to commit. The
// same arrays give the same bytes. NumPy has no bfloat16, so that is widened to float32.
absl::Status WriteNpz(std::span<const NamedArray> arrays, OutputFile& file);

}  // namespace hone::frontend
