// The VM's values, which count their references.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace hone::runtime {

struct VmValue {
  VmValue* previous;
  VmValue* next;
  size_t references;
  int32_t tag;
  int32_t field_count;
  std::byte* data;  // A tensor's.

  // They follow it in memory, as a tensor's own elements do.
  VmValue** fields() { return reinterpret_cast<VmValue**>(this + 1); }
};

// Keeps its values in a ring, so that even those in a cycle of cells end with it.
class VmHeap {
 public:
  VmHeap() = default;
  VmHeap(const VmHeap&) = delete;
  VmHeap& operator=(const VmHeap&) = delete;
  ~VmHeap() {
    for (VmValue* value = ring_.next; value != &ring_;) {
      VmValue* next = value->next;
      free(value);
      value = next;
    }
  }

  // These give null if there is no memory. The value has no reference yet.
  VmValue* New(int32_t tag, int32_t field_count, size_t extra_bytes = 0) {
    auto* value =
        static_cast<VmValue*>(malloc(sizeof(VmValue) + field_count * sizeof(void*) + extra_bytes));
    if (value == nullptr) return nullptr;
    *value = {&ring_, ring_.next, 0, tag, field_count, nullptr};
    return ring_.next = ring_.next->previous = value;
  }

  VmValue* NewTensor(size_t bytes) {
    const size_t alignment = bytes < 256 ? 8 : 64;
    VmValue* value = New(0, 0, bytes + alignment - 8);
    if (value == nullptr) return nullptr;
    auto* end = reinterpret_cast<std::byte*>(value + 1);
    value->data = end + -reinterpret_cast<uintptr_t>(end) % alignment;
    return value;
  }

  // Either may be null.
  static void Assign(VmValue*& place, VmValue* value) {
    if (value != nullptr) ++value->references;
    VmValue* dead = nullptr;  // A stack, since a list may be too long for recursion.
    Release(place, dead);
    place = value;
    while (dead != nullptr) {
      VmValue* top = dead;
      dead = top->next;
      for (int32_t i = 0; i < top->field_count; ++i) Release(top->fields()[i], dead);
      free(top);
    }
  }

 private:
  static void Release(VmValue* value, VmValue*& dead) {
    if (value == nullptr || --value->references > 0) return;
    value->previous->next = value->next;
    value->next->previous = value->previous;
    value->next = dead;
    dead = value;
  }

  VmValue ring_ = {&ring_, &ring_, 0, 0, 0, nullptr};
};

}  // namespace hone::runtime
