// Prints docs/onnx-operators.md.
#include <iostream>

#include "compiler/frontend/onnx/operator_page.h"

int main() { std::cout << hone::frontend::OnnxOperatorPage(); }
