// ONNX Runtime's C++ API, which throws, for a library that is handed the API when it is loaded.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <exception>
#include <optional>
#include <string>

#include "runtime/hone.h"

namespace hone::provider {

// No exception may cross into ONNX Runtime.
template <typename Function>
OrtStatus* Guard(Function function) noexcept {
  try {
    function();
    return nullptr;
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

[[noreturn]] inline void Throw(const std::string& message, OrtErrorCode code = ORT_EP_FAIL) {
  throw Ort::Exception("hone: " + message, code);
}

inline bool HoneHasType(ONNXTensorElementDataType type) {
  return (type >= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT &&
          type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64 &&
          type != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) ||
         type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16;
}

// Nothing if the value is no tensor, or its type is unknown.
inline std::optional<Ort::ConstTensorTypeAndShapeInfo> TensorTypeOf(Ort::ConstValueInfo value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return std::nullopt;
  return type.GetTensorTypeAndShapeInfo();
}

}  // namespace hone::provider
