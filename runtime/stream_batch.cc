// The sequences of a stream's batch: closing their gaps, and making a batch from others.

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "runtime/error.h"
#include "runtime/program.h"
#include "runtime/stream.h"

namespace hone::runtime {
namespace {

// A tensor as [outer, batch, bytes], of which a row of a state that grows is some of the outer.
struct Sequences {
  size_t outer = 1;
  size_t batch = 1;
  size_t bytes = 0;

  Sequences(size_t state, const StateTensor& tensor, size_t batch_axis)
      : bytes(StateNumbered(state).element_bytes) {
    for (size_t axis = 0; axis < StateNumbered(state).rank; ++axis)
      (axis < batch_axis ? outer : axis == batch_axis ? batch : bytes) *= tensor.shape[axis];
  }
  std::byte* At(const StateTensor& tensor, size_t place, size_t sequence) const {
    return tensor.pages.data + (place * batch + sequence) * bytes;
  }
};

// The first that follows an input's. Without one it is the rank.
size_t BatchAxis(size_t state) {
  const VmTypicalSize* axes = ThisProgram().vm->state_axes + StateNumbered(state).first_axis;
  size_t axis = 0;
  while (axis < StateNumbered(state).rank && axes[axis].input < 0) ++axis;
  return axis;
}

// Sets the shape of `gathered`. Its rows are those of the longest part.
HoneStatus ShapeBatch(size_t state, std::span<const BatchPart> parts, StateTensor& gathered,
                      HoneError* error) {
  const size_t batch_axis = BatchAxis(state);
  const size_t rank = StateNumbered(state).rank;
  const char* name = ThisProgram().vm->state_names[state];
  if (batch_axis == rank)
    return Fail(error, HONE_INVALID_ARGUMENT, "the state '%s' has no open batch size", name);
  bool is_first = true;
  for (const auto& [stream, sequence, is_alone] : parts) {
    if (!stream->has_run) continue;
    const auto& shape = stream->tensors[state].shape;
    if (is_alone && shape[batch_axis] != 1) {
      return Fail(error, HONE_INVALID_ARGUMENT,
                  "a stream has %" PRId64 " sequences; take them out one by one",
                  shape[batch_axis]);
    }
    if (sequence < 0 || sequence >= shape[batch_axis]) {
      return Fail(error, HONE_INVALID_ARGUMENT,
                  "a stream of %" PRId64 " sequences has no sequence %" PRId64, shape[batch_axis],
                  sequence);
    }
    if (std::exchange(is_first, false)) gathered.shape = shape;
    if (Grows(state)) gathered.shape[0] = std::max(gathered.shape[0], shape[0]);
    for (size_t axis = Grows(state) ? 1 : 0; axis < rank; ++axis) {
      if (axis != batch_axis && shape[axis] != gathered.shape[axis])
        return Fail(error, HONE_INVALID_ARGUMENT, "the streams' '%s' differ in shape", name);
    }
  }
  gathered.shape[batch_axis] = std::ssize(parts);
  return HONE_OK;
}

}  // namespace

void Stream::CloseGaps(size_t state, int64_t old_rows, const int64_t* starts) const {
  StateTensor& tensor = tensors[state];
  const Sequences all(state, tensor, /*batch_axis=*/1);
  for (size_t sequence = 0; sequence < all.batch; ++sequence) {
    const int64_t gap = old_rows - std::max<int64_t>(starts[sequence], 0);
    if (gap > 0)
      tensor.bytes_on_device = std::min<size_t>(
          tensor.bytes_on_device, all.At(tensor, old_rows - gap, 0) - tensor.pages.data);
    for (int64_t row = old_rows; gap > 0 && row < tensor.shape[0]; ++row)
      memcpy(all.At(tensor, row - gap, sequence), all.At(tensor, row, sequence), all.bytes);
  }
}

HoneStatus Stream::Gather(std::span<const BatchPart> parts, HoneError* error) {
  const auto is_begun = [](const BatchPart& part) { return part.stream->has_run; };
  const size_t count = std::ranges::any_of(parts, is_begun) ? tensors.size() : 0;
  // The first pass changes nothing, so that a failure leaves the stream as it was.
  for (const bool writes : {false, true}) {
    for (size_t state = 0; state < count; ++state) {
      if (HoldsStarts(state)) continue;
      StateTensor& tensor = tensors[state];
      StateTensor planned = {};
      if (const HoneStatus status = ShapeBatch(state, parts, planned, error)) return status;
      const size_t bytes = StateBytes(state, planned.shape.data());
      if (const HoneStatus status = Reserve(state, 0, bytes, error)) return status;
      if (!writes) continue;
      tensor.shape = planned.shape;
      tensor.bytes_on_device = 0;
      memset(tensor.pages.data, 0, bytes);
      const Sequences to(state, tensor, BatchAxis(state));
      for (size_t k = 0; k < parts.size(); ++k) {
        if (!is_begun(parts[k])) continue;
        const StateTensor& source = parts[k].stream->tensors[state];
        const Sequences from(state, source, BatchAxis(state));
        for (size_t place = 0; place < from.outer; ++place)
          memcpy(to.At(tensor, place, k), from.At(source, place, parts[k].sequence), to.bytes);
      }
    }
  }
  has_run = count > 0;
  shortest_cut = 0;
  for (const BatchPart& part : parts) {
    if (is_begun(part)) shortest_cut = std::max(shortest_cut, part.stream->shortest_cut);
  }
  return HONE_OK;
}

}  // namespace hone::runtime
