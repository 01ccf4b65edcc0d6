// The controls of a stand-in for libcuda.so.1, which has two devices and runs emulated_kernels.h.
// Work waits until its stream is synchronised, and the host cannot touch the devices' memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace hone {

struct StandInDriver {
  int version = 13020;
  int architecture = 80;
  int devices = 2;
  std::string network = "tiny_cnn";  // Whose kernels it has.
  bool refuses_cubins = false;
  // The call with this number fails, unless it releases something.
  int failing_call = -1;
  std::string failed_function;

  int calls = 0;
  std::map<std::string, int> counts;  // Of calls, by function.
  int live_objects = 0;               // With retained and pushed contexts.
  size_t copied_bytes = 0;
  bool loaded_ptx = false;
};

// Starting takes $STAND_IN_START_SECONDS.
// $STAND_IN_VERSION and $STAND_IN_ARCHITECTURE set the first values.
extern "C" StandInDriver* StandInControls();
// The host's view of a device's memory, or null unless one allocation holds all of it.
extern "C" std::byte* StandInMemory(uint64_t address, size_t bytes);

}  // namespace hone
