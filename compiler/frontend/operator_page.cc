#include "compiler/frontend/operator_page.h"

#include "absl/strings/substitute.h"
#include "compiler/frontend/tflite/operators.h"
#include "compiler/frontend/torch/operators.h"

namespace hone::frontend {

std::string OperatorPage() {
  return absl::Substitute(R"(# PyTorch and TFLite operators

`tools/bazel run //compiler/frontend:print_operator_page` prints this page. ONNX has [its own](onnx-operators.md).

## ATen

Each is also read in place (`add_`), as a copy (`view_copy`) and with `out=`. Beside these, hone reads
[control flow and arithmetic on sizes](pytorch.md#what-is-read).

| Family | Operators |
|---|---|
$0
## TFLite

Beside these, hone reads [subgraphs and variables](tflite.md#what-is-read).

| Family | Operators |
|---|---|
$1)",
                          torch::AtenOperatorTable(), tflite::LiteOperatorTable());
}

}  // namespace hone::frontend
