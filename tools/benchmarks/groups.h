// Each of these registers a group of benchmarks. The workbench must outlive their runs.
#pragma once

#include "tools/benchmarks/workbench.h"

namespace hone {

void AddProductBenchmarks(Workbench& workbench);
void AddConvolutionBenchmarks(Workbench& workbench);
void AddThreadPoolBenchmarks(Workbench& workbench);
void AddCompileTimeBenchmarks(Workbench& workbench);
void AddProgramBenchmarks(Workbench& workbench);

}  // namespace hone
