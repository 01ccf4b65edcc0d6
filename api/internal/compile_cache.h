// Libraries that were compiled before, known by all that went into them.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "api/compile.h"
#include "api/internal/library.h"
#include "api/options.h"
#include "support/json.h"

namespace hone::api {

// A library, and beside it the report of its compile, which is written second.
class CacheEntry {
 public:
  // Creates the cache's folder.
  static absl::StatusOr<CacheEntry> For(const CompileOptions& options,
                                        std::span<const TargetRecords> targets);

  std::string library() const { return library_; }

  // The report, if the library is there and whole. That counts as a use.
  std::optional<Json> Find() const;

  // Then removes the entries that have gone unused for longest, while the cache is too large.
  absl::Status Store(const Json& report) const;

  // Those of the model's family, for driver::KeptKernels. Empty if there are none.
  std::string FindKernels() const;
  absl::Status StoreKernels(std::string_view bytes) const;

 private:
  CacheEntry(std::filesystem::path library, std::filesystem::path kernels)
      : library_(std::move(library)), kernels_(std::move(kernels)) {}

  std::filesystem::path library_;
  std::filesystem::path kernels_;
};

}  // namespace hone::api
