// Everything that reads bytes from outside, as libFuzzer calls it. Each may refuse its input, but
// none may crash, hang or trip a sanitizer.
#pragma once

#include <string_view>

namespace hone {

void FuzzOnnx(std::string_view bytes);
// A .pt2 archive, or the program's JSON alone, which no checksum guards.
void FuzzPyTorch(std::string_view bytes);
void FuzzTflite(std::string_view bytes);
void FuzzRelay(std::string_view text);
// .npy, .npz, safetensors and TVM's .params.
void FuzzArrays(std::string_view bytes);
// An export, or frozen schedules.
void FuzzRecords(std::string_view text);
// A workload's definition and then a trace, which is replayed on it.
void FuzzTrace(std::string_view text);
// A client's messages, with "NEXT" between them.
void FuzzAgent(std::string_view bytes);

}  // namespace hone
