// The discrete Fourier transform of any length.
#pragma once

#include "compiler/frontend/onnx/node_writer.h"

namespace hone::frontend {

struct Transform {
  Size length;
  Size outputs;
  bool is_inverse = false;
};

// `x` is [..., samples, 1 or 2 parts], with at most `length` samples. Gives [..., outputs, 2].
Term Fourier(NodeWriter& node, const Term& x, const Transform& transform);

}  // namespace hone::frontend
