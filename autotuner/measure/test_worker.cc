#include "autotuner/measure/worker_main.h"

int main() { return hone::RunWorker(); }
