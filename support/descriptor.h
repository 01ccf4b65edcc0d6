#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace hone {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes what open returned, even if it failed.
  explicit Descriptor(int number) : number_(number) {}

  // A file that is in no folder, for libraries that want a path.
  static absl::StatusOr<Descriptor> InMemory(std::string_view bytes);

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

  // The file's, in bytes.
  int64_t size() const;

  // Names the file, within this process, while the descriptor is open.
  std::string Path() const;

  // Writes all of `bytes`, or sets errno.
  [[nodiscard]] bool Write(std::string_view bytes) const;

 private:
  int number_ = -1;
};

}  // namespace hone
