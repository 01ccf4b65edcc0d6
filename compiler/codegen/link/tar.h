#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace hone::codegen {

struct TarMember {
  std::string path;
  std::string contents;
};

// Paths start with "./". Times and owners are zero, so the same members give the same bytes.
absl::StatusOr<std::string> PackTar(std::span<const TarMember> members);

}  // namespace hone::codegen
