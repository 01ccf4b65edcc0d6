#include "compiler/frontend/formulas/window.h"

#include <algorithm>
#include <array>
#include <limits>

#include "compiler/frontend/formulas/axes.h"
#include "compiler/frontend/formulas/formulas.h"
#include "support/status.h"

namespace hone::frontend {
namespace {

using enum Op;

// The core operator for 1, 2 and 3 spatial dimensions.
using OpByRank = std::array<Op, 3>;

Term Pool(const Term& x, const OpByRank& ops, const SlidingWindow& window, bool rounds_up,
          const Attribute& counts_padding = {}) {
  Attributes attributes = window.ToAttributes();
  attributes.Set("pool_size", window.kernel);
  attributes.Set("ceil_mode", rounds_up);
  attributes.Set("count_include_pad", counts_padding);
  return x.Apply(ops[window.rank() - 1], attributes);
}

}  // namespace

Sizes SlidingWindow::Outputs() const {
  Sizes outputs;
  for (int64_t k = 0; k < rank(); ++k)
    outputs.push_back(FloorDiv(input[k] + pads[k] + pads[rank() + k] - Span(k), strides[k]) + 1);
  return outputs;
}

Term SlidingWindow::TapOffsets(NetworkWriter& writer) const {
  return CoordinatesOf(Count(writer, Sizes(kernel).Product()), kernel) *
             writer.SizeVector(dilations) -
         writer.SizeVector(Sizes(pads.begin(), pads.begin() + rank()));
}

Term SlidingWindow::TapCoordinates(NetworkWriter& writer, const Sizes& outputs) const {
  return (CoordinatesOf(Count(writer, outputs.Product()), outputs) * writer.SizeVector(strides))
             .Unsqueeze(1) +
         TapOffsets(writer);
}

absl::Status CheckWindowList(std::string_view name, const Ints& values, int64_t length,
                             int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const auto in_range = [&](int64_t value) { return value >= least && value <= kMost; };
  if (std::ssize(values) == length && std::ranges::all_of(values, in_range))
    return absl::OkStatus();
  return InvalidError(name, "=", ListText(values), " must be ", length, " numbers from ", least,
                      " to ", kMost);
}

absl::Status SlidingWindow::Check() const {
  if (rank() < 1 || rank() > 3) return UnsupportedError(rank(), " spatial dimensions");
  HONE_RETURN_IF_ERROR(CheckWindowList("kernel_shape", kernel, rank(), 1));
  HONE_RETURN_IF_ERROR(CheckWindowList("strides", strides, rank(), 1));
  HONE_RETURN_IF_ERROR(CheckWindowList("dilations", dilations, rank(), 1));
  Ints known;
  for (const Size& pad : pads) known.push_back(pad.AsInt().value_or(0));
  return CheckWindowList("pads", known, 2 * rank(), 0);
}

void SlidingWindow::PadToKeepSize(bool pads_more_before) {
  for (int64_t axis = 0; axis < rank(); ++axis) {
    const int64_t stride = strides[axis];
    const Size total =
        Max((CeilDiv(input[axis], stride) - 1) * stride + Span(axis) - input[axis], 0);
    pads[axis] = pads_more_before ? CeilDiv(total, 2) : FloorDiv(total, 2);
    pads[rank() + axis] = total - pads[axis];
  }
}

Term Convolve(const Term& x, const Term& weights, const SlidingWindow& window, int64_t groups) {
  Attributes attributes = window.ToAttributes();
  attributes.Set("groups", groups);
  return x.With(OpByRank{kConv1d, kConv2d, kConv3d}[window.rank() - 1], weights, attributes);
}

Term PoolMaxima(const Term& x, const SlidingWindow& window, bool rounds_up) {
  return Pool(x, {kMaxPool1d, kMaxPool2d, kMaxPool3d}, window, rounds_up);
}

Term PoolAverages(const Term& x, const SlidingWindow& window, bool rounds_up, bool counts_padding) {
  return Pool(x, {kAvgPool1d, kAvgPool2d, kAvgPool3d}, window, rounds_up, counts_padding);
}

// Pads for the last window too, so that every average is over the same count.
Term PoolSums(const Term& x, SlidingWindow window, bool rounds_up) {
  Term shaped = PoolMaxima(x, window, rounds_up);
  if (!shaped.ok()) return shaped;
  for (int64_t k = 0; k < window.rank() && rounds_up; ++k) {
    window.pads[window.rank() + k] = Max((shaped->sizes()[2 + k] - 1) * window.strides[k] +
                                             window.Span(k) - window.pads[k] - window.input[k],
                                         0);
  }
  return PoolAverages(x, window, false, true) * Sizes(window.kernel).Product();
}

Term PlacesOfMaxima(const Term& x, const SlidingWindow& window, const Term& maxima,
                    bool is_column_major) {
  if (!maxima.ok()) return maxima;
  const Sizes outputs(maxima->sizes().begin() + 2, maxima->sizes().end());
  const Size planes = maxima->sizes().Product(0, 2);
  const Term coordinates = window.TapCoordinates(x.writer(), outputs);
  const Term places = PlacesAt(coordinates, window.input);
  const Term taps = x.Reshape({planes, window.input.Product()}).Take(1, places);
  const Term wins = IsWithin(coordinates, window.input) &
                    ~(taps < maxima.Reshape({planes, outputs.Product(), 1}));
  const Term stored = is_column_major ? PlacesAt(coordinates.Reverse(2),
                                                 Sizes(window.input.rbegin(), window.input.rend()))
                                      : places;
  return stored.Take(1, wins.Cast(DType::kInt32).ArgMax(2).Transpose({1, 0}), 1).Transpose({1, 0});
}

// Each pixel sums, over the taps, the window that has that tap on it.
Term FoldColumns(const Term& columns, const SlidingWindow& window) {
  if (!columns.ok()) return columns;
  NetworkWriter& writer = columns.writer();
  Sizes image = window.input;
  const Sizes& shape = columns->sizes();
  const Sizes outputs = window.Outputs();
  const Size taps = Sizes(window.kernel).Product();
  const Size channels = FloorDiv(shape[1], taps);
  const Term starts =
      CoordinatesOf(Count(writer, image.Product()), image).Unsqueeze(1) - window.TapOffsets(writer);
  const Term windows = starts.With(kFloorDivide, writer.SizeVector(window.strides));
  const Term is_there = ((windows * writer.SizeVector(window.strides)).Equals(starts) &
                         IsWithin(windows, outputs).Unsqueeze(2))
                            .Reduce(kAll, {2});
  const Term places = Count(writer, taps) * outputs.Product() + PlacesAt(windows, outputs);
  const Term terms =
      columns.Reshape({shape[0], channels, taps * outputs.Product()}).Take(2, places);
  image.insert(image.begin(), {shape[0], channels});
  return is_there.Choose(terms, 0).Reduce(kSum, {3}).Reshape(image);
}

}  // namespace hone::frontend
