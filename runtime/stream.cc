#include "runtime/stream.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "runtime/error.h"
#include "runtime/program.h"

namespace hone::runtime {
namespace {

HoneStatus FailOnState(HoneError* error) {
  return Fail(error, HONE_OUT_OF_MEMORY, "out of memory for the stream's state");
}

}  // namespace

size_t StateBytes(size_t state, const int64_t* shape) {
  size_t bytes = StateNumbered(state).element_bytes;
  for (const int64_t size : std::span(shape, StateNumbered(state).rank)) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) bytes = SIZE_MAX / 2;
  }
  return bytes;
}

HoneStatus Stream::Begin(const BoundTensor* inputs, HoneError* error) {
  for (size_t state = 0; !has_run && state < tensors.size(); ++state) {
    StateTensor& tensor = tensors[state];
    const VmTypicalSize* axes = ThisProgram().vm->state_axes + StateNumbered(state).first_axis;
    for (size_t d = 0; d < StateNumbered(state).rank; ++d) {
      const auto [input, axis, size] = axes[d];
      tensor.shape[d] = input < 0 ? size : inputs[input].shape[axis];
    }
    const size_t bytes = StateBytes(state, tensor.shape.data());
    if (!tensor.pages.Reserve(bytes)) return FailOnState(error);
    memset(tensor.pages.data, 0, bytes);
    tensor.bytes_on_device = 0;
    shortest_cut = 0;
  }
  return HONE_OK;
}

HoneStatus Stream::Reserve(size_t state, int64_t rows, size_t bytes, HoneError* error) {
  if (const int64_t most = StateNumbered(state).most_rows; most > 0 && rows > most) {
    return Fail(error, HONE_INVALID_ARGUMENT,
                "the stream would be %" PRId64 " long, and the model's context length is %" PRId64
                "; reset it, or cut it back",
                rows, most);
  }
  return tensors[state].pages.Reserve(bytes) ? HONE_OK : FailOnState(error);
}

HoneStatus Stream::End(HoneStatus status, SpareBlocks& spares, HoneError* error) {
  for (size_t state = 0; status == HONE_OK && state < tensors.size(); ++state) {
    if (const VmValue* value = tensors[state].replacement)
      status = Reserve(state, Grows(state) ? value->shape[0] : 0, StateBytes(state, value->shape),
                       error);
  }
  const bool has_gaps = !tensors.empty() && HoldsStarts(tensors.size() - 1);
  VmValue* starts = has_gaps ? std::exchange(tensors.back().replacement, nullptr) : nullptr;
  bool has_replaced = false;
  for (size_t state = 0; state < tensors.size(); ++state) {
    StateTensor& tensor = tensors[state];
    const int64_t old_rows = tensor.shape[0];
    const int64_t rows = std::exchange(tensor.grown_rows, 0);
    VmValue* value = std::exchange(tensor.replacement, nullptr);
    if (status == HONE_OK && rows > 0) tensor.shape[0] = rows;
    if (status == HONE_OK && value != nullptr) {
      std::copy_n(value->shape, StateNumbered(state).rank, tensor.shape.begin());
      memcpy(tensor.pages.data, value->data, StateBytes(state, value->shape));
      tensor.bytes_on_device = 0;
      has_replaced = true;
    }
    if (status == HONE_OK && starts != nullptr && Grows(state))
      CloseGaps(state, old_rows, reinterpret_cast<const int64_t*>(starts->data));
    spares.Free(value);
  }
  spares.Free(starts);
  has_run |= status == HONE_OK;
  if (has_replaced) shortest_cut = std::max<int64_t>(Length(), 1);
  return status;
}

int64_t Stream::Length() const {
  for (size_t state = 0; has_run && state < tensors.size(); ++state) {
    if (Grows(state)) return tensors[state].shape[0];
  }
  return 0;
}

HoneStatus Stream::Cut(int64_t length, HoneError* error) {
  const int64_t now = Length();
  if (length < 0 || length > now) {
    return Fail(error, HONE_INVALID_ARGUMENT,
                "a stream that is %" PRId64 " long cannot be cut to %" PRId64, now, length);
  }
  if (length == 0) {
    has_run = false;
    return HONE_OK;
  }
  bool only_grew = length >= shortest_cut;
  for (size_t state = 0; state < tensors.size(); ++state)
    only_grew &= !Grows(state) || tensors[state].shape[0] == now;
  if (!only_grew) {
    return Fail(error, HONE_INVALID_ARGUMENT,
                "the stream cannot be cut to %" PRId64
                ": its state has done more than grow since; keep a copy to come back to",
                length);
  }
  for (size_t state = 0; state < tensors.size(); ++state) {
    if (Grows(state)) tensors[state].shape[0] = length;
  }
  return HONE_OK;
}

HoneStatus Stream::CopyFrom(const Stream& other, HoneError* error) {
  const size_t count = other.has_run && &other != this ? tensors.size() : 0;
  const auto bytes = [&](size_t state) {
    return StateBytes(state, other.tensors[state].shape.data());
  };
  for (size_t state = 0; state < count; ++state) {
    if (!tensors[state].pages.Reserve(bytes(state))) return FailOnState(error);
  }
  for (size_t state = 0; state < count; ++state) {
    tensors[state].shape = other.tensors[state].shape;
    tensors[state].bytes_on_device = 0;
    memcpy(tensors[state].pages.data, other.tensors[state].pages.data, bytes(state));
  }
  has_run = other.has_run;
  shortest_cut = other.shortest_cut;
  return HONE_OK;
}

void Stream::Release() {
  for (StateTensor& tensor : tensors) tensor.pages.Release();
}

}  // namespace hone::runtime
