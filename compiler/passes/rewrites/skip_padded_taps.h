#pragma once

#include "absl/status/statusor.h"
#include "compiler/graph/graph.h"

namespace hone::passes {

// Most taps of a widely dilated convolution fall in its padding. If it is channels-last, this makes
// it a sum of one product for each tap, over just the pixels where that tap meets the image.
absl::StatusOr<Function> SkipPaddedTaps(const Function& function);

}  // namespace hone::passes
