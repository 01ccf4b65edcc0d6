#include "runtime/runner/worker_main.h"

int main() { return hone::RunWorker(); }
