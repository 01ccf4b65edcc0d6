// Reads a tensor between its elements.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/frontend/formulas/term.h"

namespace hone::frontend {

struct Filter {
  bool is_cubic = false;  // Or else linear.
  double cubic_coefficient = -0.75;

  int Reach() const { return is_cubic ? 2 : 1; }
};

// An element's place, as a float, and its weight.
struct Tap {
  Term place;
  Term weight;
};

// Where each of `to` results lies among `from` inputs, in float64, for a
// coordinate_transformation_mode of ONNX's or Relay's. `scale` is a float32 that replaces to /
// from.
Term SourcePlaces(NetworkWriter& writer, std::string_view mode, const Size& from, const Size& to,
                  const std::optional<Term>& scale = {});

// Rounds by a nearest_mode. With "floor" and "ceil", a place within `slack` of a whole one is
// whole.
Term NearestPlaces(const Term& sources, std::string_view mode, double slack = 0);

// The taps around each of `sources`. They may lie outside the tensor.
std::vector<Tap> TapsAround(const Term& sources, const Filter& filter);

// `sources` is a vector of floats. A tap outside reads the edge, unless it is excluded.
Term ResampleAxis(const Term& x, int64_t axis, const Term& sources, const Filter& filter,
                  bool excludes_outside);

// The same with a filter that is `stretch` times as wide, and so has `reach` taps on each side.
Term ResampleAxisWidely(const Term& x, int64_t axis, const Term& sources, const Filter& filter,
                        bool excludes_outside, const Term& stretch, const Size& reach);

// `x` is [batch, channels, spatial...]. The taps of each spatial axis broadcast to [batch,
// rest...], and those outside read 0. Gives a term of [batch, channels, rest...] for each way to
// choose taps.
std::vector<Term> WeightedNeighbours(const Term& x, const std::vector<std::vector<Tap>>& axes);

// The sum of those.
Term Interpolate(const Term& x, const std::vector<std::vector<Tap>>& axes);

// By default it is linear, and reads 0 outside.
struct GridSampling {
  bool is_nearest = false;
  bool is_cubic = false;
  bool repeats_edge = false;
  bool reflects = false;
  bool aligns_corners = false;
};

// `grid` is [batch, places..., axes], from -1 to 1 within the image, with the last axis first.
Term SampleAtGrid(const Term& x, const Term& grid, const GridSampling& sampling);

// Such a grid for images of this shape, from matrices of [batch, axes, axes + 1].
Term AffinePlaces(const Term& matrices, const Sizes& shape, bool aligns_corners);

}  // namespace hone::frontend
