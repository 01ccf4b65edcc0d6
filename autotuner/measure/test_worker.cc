#include "rpc/worker/worker_main.h"

int main() { return hone::rpc::RunWorker(); }
