// The windows of convolutions and pools, over channels-last tensors.
#pragma once

#include "compiler/frontend/formulas/window.h"
#include "compiler/frontend/tflite/call.h"

namespace hone::frontend::tflite {

// The options start with the padding, and then the strides across and down.
inline SlidingWindow ReadWindow(const LiteCall& call, const Sizes& shape, const Ints& kernel,
                                const Ints& dilations = {1, 1}) {
  constexpr int kSame = 0;
  const auto rank = std::ssize(kernel);
  Expect(std::ssize(shape) == rank + 2, "its input has rank ", shape.size());
  SlidingWindow window = {.input = Sizes(shape.begin() + 1, shape.end() - 1),
                          .kernel = kernel,
                          .strides = rank == 2 ? Ints{call.Int(2), call.Int(1)}
                                               : Ints{call.Int(1), call.Int(3), call.Int(2)},
                          .dilations = dilations,
                          .pads = Sizes(2 * rank, 0)};
  Must(window.Check());
  if (call.Byte(0) == kSame) window.PadToKeepSize();
  return window;
}

inline Term ChannelsFirst(const Term& x) {
  return RankOf(x) < 2 ? x : x.MoveAxis(RankOf(x) - 1, 1);
}
inline Term ChannelsLast(const Term& x) { return RankOf(x) < 2 ? x : x.MoveAxis(1, RankOf(x) - 1); }

}  // namespace hone::frontend::tflite
