#include "compiler/frontend/operator_page.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace hone::frontend {
namespace {

TEST(OperatorPageTest, IsCurrent) {
  EXPECT_EQ(ReadFile("docs/operators.md")->bytes, OperatorPage())
      << "run: tools/bazel run //compiler/frontend:print_operator_page >docs/operators.md";
}

}  // namespace
}  // namespace hone::frontend
