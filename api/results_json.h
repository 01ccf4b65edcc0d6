// Results in the JSON of docs/cli.md.
#pragma once

#include <string>

#include "api/compile.h"
#include "api/run.h"
#include "api/tune.h"
#include "api/verify.h"
#include "support/json.h"

namespace hone::api {

Json ToJson(const CompileResult& result);
Json ToJson(const TuneResult& result);
Json ToJson(const RunResult& result);
Json ToJson(const VerifyResult& result);

// The kernels' times, end to end, in the Trace Event Format.
std::string ToChromeTrace(const std::string& model, const ModelProfile& profile);

}  // namespace hone::api
