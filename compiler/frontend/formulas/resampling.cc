#include "compiler/frontend/formulas/resampling.h"

#include <utility>

#include "compiler/frontend/formulas/axes.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

// The cubic is Keys's.
Term WeightAt(const Term& distance, const Filter& filter) {
  if (!filter.is_cubic) return (1 - distance).With(kMaximum, 0);
  const double a = filter.cubic_coefficient;
  const Term inner = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Term outer = (((distance - 5) * distance + 8) * distance - 4) * a;
  return (distance <= 1).Choose(inner, (distance < 2).Choose(outer, 0));
}

Term IsInside(const Term& place, const Size& size) { return (place >= 0) & (place < size); }

Term Reflected(const Term& place, const Size& size, bool aligns_corners) {
  const Size period = Max(aligns_corners ? 2 * size - 2 : 2 * size, 1);
  const Term phase = place.With(kFloorMod, period);
  return phase.With(kMinimum, -phase + (aligns_corners ? period : period - 1));
}

std::vector<Tap> GridTaps(const Term& unit, const Size& size, const GridSampling& sampling) {
  const Term source =
      sampling.aligns_corners ? (unit + 1) / 2 * (size - 1) : ((unit + 1) * size - 1) / 2;
  std::vector<Tap> taps =
      sampling.is_nearest
          ? std::vector<Tap>{{source.Apply(kRoundEven), source.Like(1).Unsqueeze(0)}}
          : TapsAround(source, {.is_cubic = sampling.is_cubic});
  for (Tap& tap : taps) {
    if (sampling.repeats_edge) tap.place = tap.place.Clamp(0, size - 1);
    if (sampling.reflects) tap.place = Reflected(tap.place, size, sampling.aligns_corners);
  }
  return taps;
}

}  // namespace

Term SourcePlaces(NetworkWriter& writer, std::string_view mode, const Size& from, const Size& to,
                  const std::optional<Term>& scale) {
  const Term index = Count(writer, to, DType::kFloat64);
  const auto unscale = [&](const Term& x) {
    return scale ? (x.Cast(DType::kFloat32) / *scale).Cast(DType::kFloat64) : x * from / to;
  };
  if (mode == "asymmetric") return unscale(index);
  if (mode == "tf_half_pixel_for_nn") return unscale(index + 0.5);
  if (mode == "align_corners") return index * (from - 1) / Max(to - 1, 1);
  Term centred = unscale(index + 0.5) - 0.5;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return (index.Like(to) > 1).Choose(centred, 0);
  if (mode == "half_pixel_symmetric")
    return centred + (index.Like(from) - unscale(index.Like(to))) / 2;
  return {writer,
          UnsupportedError("coordinate_transformation_mode=\"", mode, "\" is not supported")};
}

Term NearestPlaces(const Term& sources, std::string_view mode, double slack) {
  if (mode == "floor") return (slack == 0 ? sources : sources + slack).Apply(kFloor);
  if (mode == "ceil") return (slack == 0 ? sources : sources - slack).Apply(kCeil);
  if (mode == "round" || mode == "round_prefer_ceil") return (sources + 0.5).Apply(kFloor);
  if (mode == "round_prefer_floor") return (sources - 0.5).Apply(kCeil);
  return {sources.writer(), UnsupportedError("rounding_method=\"", mode, "\" is not supported")};
}

std::vector<Tap> TapsAround(const Term& sources, const Filter& filter) {
  const int reach = filter.Reach();
  const Term below = sources.Apply(kFloor);
  std::vector<Tap> taps;
  for (int offset = 1 - reach; offset <= reach; ++offset) {
    const Term place = below + offset;
    const Term distance = (sources - place).Apply(kAbs);
    taps.push_back({place, WeightAt(distance, filter)});
  }
  return taps;
}

Term ResampleAxis(const Term& x, int64_t axis, const Term& sources, const Filter& filter,
                  bool excludes_outside) {
  if (!x.ok()) return x;
  std::vector<Term> places;
  std::vector<Term> weights;
  for (const auto& [place, weight] : TapsAround(sources, filter)) {
    places.push_back(place.Cast(DType::kInt64));
    weights.push_back(excludes_outside ? IsInside(place, x->sizes()[axis]).Choose(weight, 0)
                                       : weight);
  }
  const Term table = Stack(weights, 0);
  const Term shares = (table / table.Reduce(kSum, {0})).Cast(x->dtype());
  Term sum = x;
  for (int64_t tap = 0; tap < std::ssize(places); ++tap) {
    const Term term = x.Take(axis, places[tap]) * shares.At(0, tap).AlongAxis(axis, x->rank());
    sum = tap == 0 ? term : sum + term;
  }
  return sum;
}

Term ResampleAxisWidely(const Term& x, int64_t axis, const Term& sources, const Filter& filter,
                        bool excludes_outside, const Term& stretch, const Size& reach) {
  if (!x.ok()) return x;
  const Term offsets = Count(x.writer(), 2 * reach, DType::kFloat64) + (1 - reach);
  const Term places = sources.Apply(kFloor) + offsets.Unsqueeze(1);
  Term weights = WeightAt((sources - places).Apply(kAbs) / stretch, filter);
  if (excludes_outside) weights = IsInside(places, x->sizes()[axis]).Choose(weights, 0);
  const Term shares = (weights / weights.Reduce(kSum, {0}))
                          .Cast(x->dtype())
                          .Apply(kExpandDims, {{"axis", 2}, {"num_newaxis", x->rank() - axis - 1}});
  return (x.Take(axis, places.Cast(DType::kInt64)) * shares).Reduce(kSum, {axis});
}

std::vector<Term> WeightedNeighbours(const Term& x, const std::vector<std::vector<Tap>>& axes) {
  if (!x.ok()) return {x};
  struct Neighbour {
    Term place;
    Term weight;
    Term is_inside;
  };
  const Sizes& shape = x->sizes();
  std::vector<Neighbour> neighbours;
  for (size_t k = 0; k < axes.size(); ++k) {
    const std::vector<Neighbour> earlier = std::exchange(neighbours, {});
    for (const Tap& tap : axes[k]) {
      const Neighbour own = {tap.place.Cast(DType::kInt64), tap.weight,
                             IsInside(tap.place, shape[2 + k])};
      if (k == 0) neighbours.push_back(own);
      for (const auto& [place, weight, is_inside] : earlier)
        neighbours.push_back(
            {place * shape[2 + k] + own.place, weight * own.weight, is_inside & own.is_inside});
    }
  }
  const Term rows = x.Reshape({shape[0], shape[1], shape.Product(2, x->rank())});
  std::vector<Term> terms;
  for (const auto& [place, weight, is_inside] : neighbours) {
    const Term value = rows.Take(2, place, /*batch_axes=*/1) * weight.Cast(x->dtype()).Unsqueeze(1);
    terms.push_back(is_inside.Unsqueeze(1).Choose(value, 0));
  }
  return terms;
}

Term Interpolate(const Term& x, const std::vector<std::vector<Tap>>& axes) {
  const std::vector<Term> terms = WeightedNeighbours(x, axes);
  Term sum = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i];
  return sum;
}

Term SampleAtGrid(const Term& x, const Term& grid, const GridSampling& sampling) {
  if (!x.ok() || !grid.ok()) return x.ok() ? grid : x;
  const int64_t last = x->rank() - 1;
  if (last < 2 || last > 4 || grid->rank() != x->rank())
    return {x.writer(), InvalidError("its input and its grid must have one rank, of 3 to 5")};
  if (Differ(grid->sizes()[last], last - 1))
    return {x.writer(), InvalidError("its grid needs a coordinate for each spatial axis")};
  std::vector<std::vector<Tap>> axes;
  for (int64_t axis = 2; axis <= last; ++axis)
    axes.push_back(GridTaps(grid.At(last, last - axis), x->sizes()[axis], sampling));
  return Interpolate(x.Cast(IsFloat(x->dtype()) ? x->dtype() : DType::kFloat64), axes)
      .Cast(x->dtype());
}

Term AffinePlaces(const Term& matrices, const Sizes& shape, bool aligns_corners) {
  if (!matrices.ok()) return matrices;
  NetworkWriter& writer = matrices.writer();
  if (matrices->rank() != 3) return {writer, InvalidError("its matrices must have rank 3")};
  const int64_t rank = std::ssize(shape);
  if (rank != 4 && rank != 5) return {writer, InvalidError("its size must have 4 or 5 elements")};
  const DType type = matrices->dtype();
  Sizes spread(rank, 1);
  spread.front() = shape[0];
  spread.back() = rank - 2;
  const auto column = [&](int64_t k) {
    return matrices.At(2, k).Reshape(spread).Cast(DType::kFloat64);
  };
  Term grid = column(rank - 2);
  for (int64_t axis = 2; axis < rank; ++axis) {
    const Term doubled = Count(writer, shape[axis], DType::kFloat64) * 2;
    const Term unit =
        (aligns_corners ? doubled / Max(shape[axis] - 1, 1) : (doubled + 1) / shape[axis]) - 1;
    grid = grid + unit.AlongAxis(axis - 1, rank) * column(rank - 1 - axis);
  }
  return grid.Cast(type);
}

}  // namespace hone::frontend
