// Objects and arrays on the C library's heap, since the runtime has no C++ library.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <span>
#include <utility>

#include "runtime/error.h"

namespace hone::runtime {

inline HoneStatus FailOnMemory(HoneError* error) {
  return Fail(error, HONE_OUT_OF_MEMORY, "out of memory");
}

// Null if there is no memory.
template <typename T, typename... Arguments>
T* New(Arguments&&... arguments) {
  void* memory = malloc(sizeof(T));
  return memory == nullptr ? nullptr : new (memory) T(std::forward<Arguments>(arguments)...);
}

template <typename T>
void Delete(T* object) {
  if (object != nullptr) object->~T();
  free(object);
}

// Makes a T and calls its Open. If that fails, it is released and `result` stays as it was.
template <typename T, typename Base, typename... Arguments>
HoneStatus MakeAndOpen(Base*& result, HoneError* error, Arguments&&... arguments) {
  T* object = New<T>(std::forward<Arguments>(arguments)...);
  if (object == nullptr) return FailOnMemory(error);
  const HoneStatus status = object->Open(error);
  if (status == HONE_OK) {
    result = object;
  } else {
    object->Release();
  }
  return status;
}

// Of plain data.
template <typename T>
class HeapArray : public std::span<T> {
 public:
  HeapArray() = default;
  HeapArray(const HeapArray&) = delete;
  HeapArray& operator=(const HeapArray&) = delete;
  ~HeapArray() { free(this->data()); }

  // Replaces the contents by zeros.
  HoneStatus Reset(size_t count, HoneError* error) {
    free(this->data());
    T* memory = static_cast<T*>(calloc(count + 1, sizeof(T)));
    std::span<T>::operator=({memory, memory == nullptr ? 0 : count});
    return memory == nullptr ? FailOnMemory(error) : HONE_OK;
  }
};

}  // namespace hone::runtime
