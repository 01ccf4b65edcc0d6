// Kernels as text, for people.
#include <array>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "compiler/loop/kernel.h"
#include "compiler/loop/statement.h"

namespace hone::loop {
namespace {

void Print(const Statement& statement, size_t depth, std::string& text) {
  static constexpr std::array<std::string_view, 5> kLoops = {"for", "parallel", "thread",
                                                             "unrolled", "vectorized"};
  const bool is_block = statement.As<Block>() != nullptr;
  if (!is_block) text.append(2 * depth, ' ');
  if (const auto* loop = statement.As<For>()) {
    absl::StrAppend(&text, kLoops[static_cast<size_t>(loop->kind)], " ", ToString(loop->variable),
                    " < ", ToString(loop->count), ":\n");
  } else if (const auto* branch = statement.As<If>()) {
    absl::StrAppend(&text, branch->repeats ? "while " : "if ", ToString(branch->condition), ":\n");
  } else if (const auto* store = statement.As<Store>()) {
    absl::StrAppend(&text, "b", store->buffer, "[", ToString(store->offset),
                    "] = ", ToString(store->value), "\n");
  } else if (const auto* prefetch = statement.As<Prefetch>()) {
    absl::StrAppend(&text, "prefetch b", prefetch->buffer, "[", ToString(prefetch->offset), "]\n");
  } else if (const auto* product = statement.As<MatrixProduct>()) {
    const auto name = [](const MatrixProduct::Fragment& fragment) {
      return absl::StrCat("b", fragment.buffer, "[", fragment.offset, "...]");
    };
    absl::StrAppend(&text, name(product->sums), " += ", name(product->a), " x ", name(product->b),
                    "\n");
  } else if (statement.As<Barrier>() != nullptr) {
    text += "barrier\n";
  } else if (const auto* await = statement.As<AwaitCopies>()) {
    absl::StrAppend(&text, "await all copies but ", await->groups_left, " groups\n");
  } else if (statement.As<Either>() != nullptr) {
    text += "in tile registers:\n";
  }
  for (const StatementPtr& child : Children(statement)) {
    Print(*child, is_block ? depth : depth + 1, text);
  }
}

}  // namespace

std::string ToString(const Kernel& kernel) {
  static constexpr std::array<std::string_view, 6> kScopes = {"input",  "prepared", "output",
                                                              "shared", "scratch",  "registers"};
  std::string text;
  for (size_t id = 0; id < kernel.buffers.size(); ++id) {
    const Buffer& buffer = kernel.buffers[id];
    absl::StrAppend(&text, kScopes[static_cast<size_t>(buffer.scope)], " b", id, ": ",
                    DTypeName(buffer.type), "[", ToString(buffer.elements), "]\n");
  }
  for (const Phase& phase : kernel.phases) {
    absl::StrAppend(&text, "phase, tasks = ", ToString(phase.tasks), ":\n");
    Print(*phase.body, 1, text);
  }
  return text;
}

}  // namespace hone::loop
