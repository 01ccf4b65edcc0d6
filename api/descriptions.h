// Results in words, and in the JSON of docs/cli.md.
#pragma once

#include <string>

#include "api/compile.h"
#include "api/run.h"
#include "api/tune.h"
#include "api/verify.h"
#include "support/description.h"

namespace hone::api {

Description Describe(const CompileResult& result);
Description Describe(const TuneResult& result);
Description Describe(const RunResult& result);
Description Describe(const VerifyResult& result);

// The kernels' times, end to end, in the Trace Event Format.
std::string ToChromeTrace(const std::string& model, const ModelProfile& profile);

}  // namespace hone::api
