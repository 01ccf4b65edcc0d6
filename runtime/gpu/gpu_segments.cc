#include "runtime/gpu/gpu_segments.h"

#include <algorithm>
#include <utility>

#include "runtime/program.h"

namespace hone::runtime {

HoneStatus GpuSegments::Open(HoneError* error) {
  const Program& program = ThisProgram();
  HONE_TRY(states_.Reset(program.vm->state_count, error));
  HONE_TRY(slots_.Reset(program.vm->slot_count, error));
  HONE_TRY(streams_.Reset(program.phase_count, error));
  HONE_TRY(arguments_.Reset(program.argument_count, error));
  HONE_TRY(launches_.Reset(program.phase_count, error));
  HONE_TRY(times_.Reset(program.phase_count, error));
  HONE_TRY(reports_.Reset(program.check_count, error));
  return Reserve(arena_, program.info.arena_bytes, error);
}

void GpuSegments::Release() {
  for (GpuStream* stream : streams_) {
    if (stream != nullptr) stream->Release();
  }
  GpuDevice& device = model_.device();
  for (const Memory& memory : states_) device.Free(memory.buffer);
  for (const Slot& slot : slots_) device.Free(slot.own.buffer);
  device.Free(arena_.buffer);
  device.Free(open_arena_.buffer);
  Delete(this);
}

// The contents are lost if it grows.
HoneStatus GpuSegments::Reserve(Memory& memory, size_t bytes, HoneError* error) {
  if (memory.buffer != nullptr && bytes <= memory.capacity) return HONE_OK;
  const size_t wanted = std::max(bytes, memory.capacity / 2 * 3);
  model_.device().Free(std::exchange(memory, {}).buffer);
  void* buffer = nullptr;
  HONE_TRY(model_.device().Allocate(wanted, buffer, error));
  memory = {buffer, wanted};
  return HONE_OK;
}

HoneStatus GpuSegments::Place(std::span<Slot> slots, std::span<StateTensor> states,
                              HoneError* error) {
  // A state and its longer self may both be among them, so all grow before any is pointed at.
  for (Slot& slot : slots) {
    const auto found = std::ranges::find(states, slot.data,
                                         [](const StateTensor& state) { return state.pages.data; });
    slot.state = found == states.end() || slot.bytes == 0 ? nullptr : &*found;
    if (slot.state == nullptr) continue;
    Memory& memory = states_[found - states.begin()];
    if (slot.bytes > memory.capacity) slot.state->bytes_on_device = 0;
    HONE_TRY(Reserve(memory, slot.bytes, error));
  }
  for (Slot& slot : slots) {
    const size_t in_weights =
        reinterpret_cast<uintptr_t>(slot.data) - reinterpret_cast<uintptr_t>(ThisProgram().weights);
    if (slot.state != nullptr) {
      slot.address = {states_[slot.state - states.data()].buffer};
    } else if (std::cmp_less(in_weights, ThisProgram().info.weight_bytes)) {
      slot.address = {model_.weights(), in_weights};
      slot.bytes = slot.given_bytes = 0;
    } else {
      HONE_TRY(Reserve(slot.own, slot.bytes, error));
      slot.address = {slot.own.buffer};
    }
  }
  return HONE_OK;
}

HoneStatus GpuSegments::Record(const VmSegment& segment, const int64_t* sizes, GpuStream& stream,
                               HoneError* error) {
  const Program& program = ThisProgram();
  for (size_t i = segment.first_argument; i < segment.end_argument; ++i) {
    const auto [region, offset] = program.arguments[i];
    if (region >= kFirstTensorRegion) {
      arguments_[i] = slots_[region - kFirstTensorRegion - program.tensor_count()].address;
    } else {
      arguments_[i] = {region == kWeightRegion
                           ? model_.weights()
                           : (region == kArenaRegion ? arena_ : open_arena_).buffer};
    }
    arguments_[i].offset += offset + sizes[program.vm->argument_offsets[i]];
  }
  for (size_t i = segment.first_phase; i < segment.end_phase; ++i) {
    const int64_t* own = sizes + program.vm->phase_sizes[i];
    if (own[0] > INT32_MAX)
      return Fail(error, HONE_INVALID_ARGUMENT, "the sizes are too large for a GPU's grid");
    launches_[i] = model_.LaunchOf(i, arguments_, own[0], own + 1);
  }
  return stream.Record(
      launches_.subspan(segment.first_phase, segment.end_phase - segment.first_phase), error);
}

HoneStatus GpuSegments::Enqueue(const VmSegment& segment, std::span<Slot> slots, GpuStream& stream,
                                bool is_timed, HoneError* error) {
  const auto from = [](const Slot& slot, size_t start) {
    return DeviceAddress{slot.address.buffer, slot.address.offset + start};
  };
  for (const Slot& slot : slots) {
    const size_t there =
        slot.state == nullptr ? 0 : std::min(slot.state->bytes_on_device, slot.given_bytes);
    HONE_TRY(stream.Upload(from(slot, there), slot.data + there, slot.given_bytes - there, error));
    if (slot.state != nullptr)
      slot.state->bytes_on_device = std::max(slot.state->bytes_on_device, slot.given_bytes);
  }
  HONE_TRY(is_timed ? stream.Profile(&times_[segment.first_phase], error) : stream.Replay(error));
  for (const Slot& slot : slots) {
    HONE_TRY(stream.Download(slot.data + slot.given_bytes, from(slot, slot.given_bytes),
                             slot.bytes - slot.given_bytes, error));
    if (slot.state != nullptr && slot.bytes > slot.given_bytes)
      slot.state->bytes_on_device = slot.bytes;
  }
  const std::span reports =
      reports_.subspan(segment.first_check, segment.end_check - segment.first_check);
  return stream.Download(reports.data(), {arena_.buffer, segment.first_check * sizeof(CheckReport)},
                         reports.size_bytes(), error);
}

HoneStatus GpuSegments::Run(const VmSegment& segment, const int64_t* sizes,
                            std::span<StateTensor> states, int64_t* nanoseconds, HoneError* error) {
  if (segment.first_phase == segment.end_phase) return HONE_OK;
  GpuStream*& stream = streams_[segment.first_phase];
  if (stream == nullptr) HONE_TRY(model_.device().OpenStream(stream, error));
  const std::span slots = slots_.first(segment.input_count + segment.output_count);
  HONE_TRY(Reserve(open_arena_, sizes[segment.open_arena_bytes], error));
  HONE_TRY(Place(slots, states, error));
  HONE_TRY(Record(segment, sizes, *stream, error));
  HoneStatus status = Enqueue(segment, slots, *stream, nanoseconds != nullptr, error);
  // Even after a failure, nothing may go on using the host's memory.
  const HoneStatus waited = stream->Wait(status == HONE_OK ? error : nullptr);
  if (status == HONE_OK) status = waited;
  if (status != HONE_OK) {
    for (StateTensor& state : states) state.bytes_on_device = 0;
    return status;
  }
  for (size_t i = segment.first_phase; nanoseconds != nullptr && i < segment.end_phase; ++i)
    nanoseconds[i] += times_[i];
  return JudgeReports(reports_.data(), segment.first_check, segment.end_check, error);
}

}  // namespace hone::runtime
