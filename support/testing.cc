// The prebuilt abseil declares StatusIs, but leaves out the library that defines these.
#include "support/testing.h"

#include <ostream>

using Matcher = ::absl_testing::status_internal::StatusIsMatcherCommonImpl;

void Matcher::DescribeTo(std::ostream* os) const {
  code_matcher_.DescribeTo(&(*os << "has a code that "));
  message_matcher_.DescribeTo(&(*os << " and a message that "));
}

void Matcher::DescribeNegationTo(std::ostream* os) const { DescribeTo(&(*os << "never ")); }

bool Matcher::MatchAndExplain(const absl::Status& status,
                              testing::MatchResultListener* /*result_listener*/) const {
  return code_matcher_.Matches(status.code()) && message_matcher_.Matches(status.message());
}
