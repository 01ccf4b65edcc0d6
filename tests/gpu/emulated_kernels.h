// The CUDA source that hone prints for two networks, compiled for the CPU. Threads are fibers.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

namespace hone {

struct EmulatedKernel {
  std::string_view name;
  unsigned threads = 0;  // Its launch bounds.
  size_t parameters = 0;
  std::function<void(std::span<void* const>)> run_thread;
  size_t symbols = 0;  // The last parameters.
  std::string_view network = {};
};

const EmulatedKernel* FindEmulatedKernel(std::string_view network, std::string_view name);
void RunGrid(const EmulatedKernel& kernel, unsigned blocks, std::span<void* const> arguments);

}  // namespace hone
