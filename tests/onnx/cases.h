// Runs ONNX's test cases through compiled code. A case is a folder with model.onnx and with
// test_data_set_N/{input,output}_K.pb.
#pragma once

#include <cstdint>
#include <string>

namespace hone {

struct CaseOutcome {
  enum class Kind : uint8_t {
    kPassed,       // Compiled once, for all its data sets.
    kSpecialized,  // Passed, once compiled for each data set's shapes, axes and the like.
    kRefused,      // As unsupported.
    kFailed,
  };

  Kind kind = Kind::kPassed;
  std::string message;
  bool is_plain = false;  // It uses the default domain, and takes and gives numeric tensors.
};

struct CaseOptions {
  bool open_sizes = false;  // Compiles as if the model fixed none of its inputs' sizes.
  // Judges by hone's own bound on the norm of the error. ONNX's is on each element: 1e-3 of the
  // expected one, plus 1e-7.
  bool in_norm = false;
};

CaseOutcome RunOnnxCase(const std::string& folder, const CaseOptions& options = {});

}  // namespace hone
