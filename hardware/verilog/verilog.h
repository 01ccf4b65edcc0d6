// A design as Verilog-2005. No text of the model gets into it but the ports' names, as identifiers.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hardware/design.h"

namespace hone::hardware {

// By name.
using Files = std::map<std::string, std::string>;
// An array for each input, or for each output.
using Inference = std::vector<Array>;

// `name` has only letters, digits and underscores. Every file's name starts with the top module's.
std::string TopModule(const std::string& name);
std::string UnitModule(const std::string& name, size_t unit);
// Whether its top module would have the name of another design's unit.
bool NamesUnit(const std::string& name);
// Whether WriteUnit gives files such names.
bool IsFileOfUnit(std::string_view file, const std::string& name);
// For each unit that is a port, what its signals' names start with.
std::vector<std::string> PortPrefixes(const Dataflow& dataflow);

// A file for each module, and the memory images.
Files WriteDesign(const Design& design, const std::string& name);
void WriteUnit(const Design& design, size_t unit, const std::string& module, Files& files);

// The test bench has a folder of its own, so that the design's has only what is to be synthesised.
inline constexpr const char* kBenchFolder = "bench";
std::string BenchModule(const std::string& name);
// With the inputs that it sends, and if there are any, the outputs that it checks for.
Files WriteBench(const Design& design, const std::string& name, std::span<const Inference> inputs,
                 std::span<const Inference> expected = {});
// `kind` is "input", "output" or "expected". Such a file has an element a line, in hexadecimal.
std::string StreamFile(const std::string& name, std::string_view kind, size_t port);

}  // namespace hone::hardware
