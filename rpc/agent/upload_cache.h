// The files that clients have sent, by their hashes.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "support/descriptor.h"

namespace hone::rpc {

// The files take space in a folder but have no names there, so nothing that a client says becomes a
// path, and nothing is left behind however the agent ends. For one thread at a time.
class UploadCache {
 public:
  UploadCache(std::string folder, int64_t capacity)
      : folder_(std::move(folder)), capacity_(capacity) {}

  int64_t capacity() const { return capacity_; }

  // Gives the file, after having `fill` write it if it is missing. To make room, the files that
  // were fetched longest ago go. `bytes` is within the capacity.
  absl::StatusOr<Descriptor> Fetch(const std::string& sha256, int64_t bytes,
                                   absl::FunctionRef<absl::Status(const Descriptor&)> fill);

  absl::StatusOr<Descriptor> CreateFile() const;

 private:
  struct Entry {
    std::string sha256;
    int64_t bytes;
    Descriptor file;
  };

  std::string folder_;
  int64_t capacity_;
  int64_t used_ = 0;
  std::list<Entry> entries_;  // The latest first.
};

}  // namespace hone::rpc
