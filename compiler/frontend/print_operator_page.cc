// Prints docs/operators.md.
#include <iostream>

#include "compiler/frontend/operator_page.h"

int main() { std::cout << hone::frontend::OperatorPage(); }
