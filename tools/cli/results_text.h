// Results as lines for people.
#pragma once

#include <string>

#include "api/compile.h"
#include "api/run.h"
#include "api/tune.h"
#include "api/verify.h"

namespace hone::cli {

std::string ToText(const api::CompileResult& result);
std::string ToText(const api::TuneResult& result);
std::string ToText(const api::RunResult& result);
std::string ToText(const api::VerifyResult& result);

}  // namespace hone::cli
