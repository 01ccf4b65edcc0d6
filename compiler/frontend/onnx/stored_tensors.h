// A file's tensors one by one, for tools that rewrite the file itself.
#pragma once

#include "absl/status/statusor.h"
#include "compiler/frontend/onnx/external_data.h"  // IWYU pragma: export
#include "compiler/tensor/array.h"
#include "third_party/onnx.pb.h"

namespace hone::frontend {

absl::StatusOr<Array> DecodeStoredTensor(onnx::TensorProto tensor, ExternalData& external);

// The bytes of a tensor that lies in another file, as they are there.
absl::StatusOr<FileContents> MapStoredTensor(const onnx::TensorProto& tensor,
                                             ExternalData& external);

}  // namespace hone::frontend
