// A vendor's library, loaded at run time. It is never closed, since drivers leave threads behind.
#pragma once

#include <dlfcn.h>

namespace hone::runtime {

// A table of functions derives from it, and initialises each member with Find.
struct VendorLibrary {
  // Converts to any pointer to a function.
  struct Symbol {
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }

    void* address;
  };

  explicit VendorLibrary(const char* file) : handle(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {}

  Symbol Find(const char* name) {
    void* address = handle == nullptr ? nullptr : dlsym(handle, name);
    if (address == nullptr) missing = name;
    return {address};
  }

  void* handle;
  const char* missing = nullptr;
};

}  // namespace hone::runtime
