#include "compiler/tensor/size_checks.h"

#include <algorithm>

namespace hone {

using enum SizeCheck::Relation;

bool SizeChecks::Equal(const Size& a, const Size& b) {
  if (a == b) return true;
  if ((a.IsFixed() && b.IsFixed()) || a.IsAtLeast(b + 1) || b.IsAtLeast(a + 1)) return false;
  list_.push_back({a, kEquals, b});
  return true;
}

bool SizeChecks::Equal(const Sizes& a, const Sizes& b) {
  return std::ranges::equal(a, b, [&](const Size& x, const Size& y) { return Equal(x, y); });
}

bool SizeChecks::AtMost(const Size& a, const Size& b) {
  if (a.IsAtMost(b)) return true;
  if ((a.IsFixed() && b.IsFixed()) || a.IsAtLeast(b + 1)) return false;
  list_.push_back({a, kIsAtMost, b});
  return true;
}

bool SizeChecks::Broadcasts(const Size& from, const Size& to) {
  if (from == 1) return true;
  if (from.IsFixed() || from == to || to == 1) return Equal(from, to);
  list_.push_back({from, kBroadcastsTo, to});
  return true;
}

}  // namespace hone
