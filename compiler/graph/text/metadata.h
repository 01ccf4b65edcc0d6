// The #[metadata] section of Relay text: JSON that holds the constants, as TVM writes it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/tensor/array.h"

namespace hone {

// The first word of a .params file.
inline constexpr uint64_t kTvmParametersMagic = 0xF7E58D4F05049CB7;

// Reads one tensor off the front of `bytes`, as the metadata and .params files hold it.
absl::StatusOr<Array> TakeTensor(std::string_view& bytes);

// Element i is meta[relay.Constant][i]. The section's other contents are ignored.
absl::StatusOr<std::vector<Array>> ParseMetadata(std::string_view json);

void AppendMetadata(std::span<const Array> constants, std::string& out);

}  // namespace hone
