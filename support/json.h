// How results are printed as JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace hone {

using Json = nlohmann::ordered_json;

// With a line end. Bytes that are not UTF-8 become U+FFFD.
inline std::string Dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace hone
