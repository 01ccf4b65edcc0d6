// The VM's values, which count their references.
#pragma once

#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "runtime/system.h"

namespace hone::runtime {

struct VmValue {
  VmValue* previous;
  VmValue* next;
  size_t references;
  int32_t tag;
  int32_t field_count;
  std::byte* data;  // These three are a tensor's.
  const int64_t* shape;
  size_t bytes = 0;

  // They follow it in memory, as a tensor's own elements do.
  VmValue** fields() { return reinterpret_cast<VmValue**>(this + 1); }
};

// malloc takes large blocks fresh from the system, and faulting their pages in costs more than
// filling them. So a context keeps those that its runs let go of.
class SpareBlocks {
 public:
  // Some slack lets a block serve a tensor that creeps up, as a cache of keys does.
  VmValue* Allocate(size_t bytes) {
    if (bytes < kLarge) return static_cast<VmValue*>(malloc(bytes));
    for (VmValue** link = &first_; *link != nullptr; link = &(*link)->next) {
      const size_t room = malloc_usable_size(*link);
      if (room >= bytes && room / 2 <= bytes) return std::exchange(*link, (*link)->next);
    }
    void* block = malloc(bytes + bytes / 4);
    AskForHugePages(block, bytes);
    return static_cast<VmValue*>(block);
  }

  // It may be null.
  void Free(VmValue* block) {
    if (malloc_usable_size(block) < kLarge) return free(block);
    block->tag = 0;
    block->next = std::exchange(first_, block);
  }

  // Frees those that this many runs have had no use for.
  void EndRun(int32_t patience) {
    for (VmValue** link = &first_; *link != nullptr;) {
      if ((*link)->tag++ >= patience) {
        free(std::exchange(*link, (*link)->next));
      } else {
        link = &(*link)->next;
      }
    }
  }

 private:
  static constexpr size_t kLarge = 64 << 10;

  VmValue* first_ = nullptr;  // Their tags count runs.
};

// Keeps its values in a ring, so that even those in a cycle of cells end with it.
class VmHeap {
 public:
  explicit VmHeap(SpareBlocks& blocks) : blocks_(blocks) {}
  VmHeap(const VmHeap&) = delete;
  VmHeap& operator=(const VmHeap&) = delete;
  ~VmHeap() {
    for (VmValue* value = ring_.next; value != &ring_;) {
      VmValue* next = value->next;
      blocks_.Free(value);
      value = next;
    }
  }

  // These give null if there is no memory. The value has no reference yet.
  VmValue* New(int32_t tag, int32_t field_count, size_t extra_bytes = 0) {
    VmValue* value = blocks_.Allocate(sizeof(VmValue) + field_count * sizeof(void*) + extra_bytes);
    if (value == nullptr) return nullptr;
    *value = {&ring_, ring_.next, 0, tag, field_count, nullptr, nullptr};
    return ring_.next = ring_.next->previous = value;
  }

  // It keeps a copy of the first `sizes_kept` of `shape`, or with none, borrows them all.
  VmValue* NewTensor(size_t bytes, const int64_t* shape, size_t sizes_kept) {
    const size_t alignment = bytes < 256 ? 8 : 64;
    VmValue* value = New(kOwnsData, 0, sizes_kept * sizeof(int64_t) + bytes + alignment - 8);
    if (value == nullptr) return nullptr;
    auto* kept = reinterpret_cast<int64_t*>(value + 1);
    auto* end = reinterpret_cast<std::byte*>(std::copy_n(shape, sizes_kept, kept));
    value->bytes = bytes;
    value->shape = sizes_kept == 0 ? shape : kept;
    value->data = end + -reinterpret_cast<uintptr_t>(end) % alignment;
    return value;
  }

  // Takes a tensor from NewTensor out of the heap, for the caller to free, unless that is done
  // already.
  static bool Detach(VmValue* value) {
    if (value->tag != kOwnsData) return false;
    value->tag = 0;
    ++value->references;
    Unlink(value);
    return true;
  }

  // Either may be null.
  void Assign(VmValue*& place, VmValue* value) {
    if (value != nullptr) ++value->references;
    VmValue* dead = nullptr;  // A stack, since a list may be too long for recursion.
    Release(place, dead);
    place = value;
    while (dead != nullptr) {
      VmValue* top = dead;
      dead = top->next;
      for (int32_t i = 0; i < top->field_count; ++i) Release(top->fields()[i], dead);
      blocks_.Free(top);
    }
  }

 private:
  static constexpr int32_t kOwnsData = 1;  // A tensor's tag.

  static void Unlink(VmValue* value) {
    value->previous->next = value->next;
    value->next->previous = value->previous;
  }

  static void Release(VmValue* value, VmValue*& dead) {
    if (value == nullptr || --value->references > 0) return;
    Unlink(value);
    value->next = dead;
    dead = value;
  }

  SpareBlocks& blocks_;
  VmValue ring_ = {&ring_, &ring_, 0, 0, 0, nullptr, nullptr};
};

}  // namespace hone::runtime
