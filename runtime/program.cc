#include "runtime/program.h"

#include <cstdlib>
#include <cstring>
#include <span>

#include "runtime/cpu.h"

namespace hone::runtime {

const Program& ChooseProgram() {
  const std::span programs(kPrograms.each, kPrograms.count);
  const char* wanted = programs.size() > 1 ? getenv("HONE_TARGET") : nullptr;
  for (const Program* program : programs) {
    if (wanted != nullptr && strcmp(program->info.cpu, wanted) == 0) return *program;
  }
  for (const Program* program : programs.first(programs.size() - 1)) {
    if (CheckCpu(program->info.cpu, program->info.features, nullptr) == HONE_OK) return *program;
  }
  return *programs.back();
}

}  // namespace hone::runtime
