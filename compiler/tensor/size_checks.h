// What must hold of sizes, where compiling can show neither that it does nor that it does not.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/tensor/size.h"

namespace hone {

struct SizeCheck {
  enum class Relation : uint8_t { kEquals, kIsAtMost, kBroadcastsTo };

  Size left;
  Relation relation = Relation::kEquals;
  Size right;
  std::string place;  // For the message.
};

// Each is false if the relation cannot hold. If it only might, it is listed for the run to check.
class SizeChecks {
 public:
  bool Equal(const Size& a, const Size& b);
  bool Equal(const Sizes& a, const Sizes& b);
  bool AtMost(const Size& a, const Size& b);
  bool Broadcasts(const Size& from, const Size& to);

  const std::vector<SizeCheck>& list() const { return list_; }

 private:
  std::vector<SizeCheck> list_;
};

}  // namespace hone
