#include "compiler/passes/constant_pool.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/hash/hash.h"

namespace hone::passes {

int ConstantPool::Add(const Array& constant) {
  constexpr int64_t kHashedBytes = 4096;
  const std::string_view start(reinterpret_cast<const char*>(constant.data()),
                               std::min(constant.byte_size(), kHashedBytes));
  std::vector<int>& alike = places_[absl::HashOf(constant.type(), constant.shape(), start)];
  for (const int place : alike) {
    const Array& known = constants_[place];
    const bool is_shared = known.data() == constant.data() && known.type() == constant.type() &&
                           known.shape() == constant.shape();
    if (is_shared || known == constant) return place;
  }
  constants_.push_back(constant);
  return alike.emplace_back(std::ssize(constants_) - 1);
}

}  // namespace hone::passes
