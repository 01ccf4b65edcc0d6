#include "runtime/tensor_check.h"

#include <algorithm>
#include <cinttypes>
#include <cstdint>

#include "runtime/error.h"

namespace hone::runtime {
namespace {

constexpr int32_t kMaxPrintedRank = 32;
// DLPack's devices for host memory that CUDA or ROCm has pinned.
constexpr int32_t kCudaHost = 3;
constexpr int32_t kRocmHost = 11;
constexpr int32_t kCudaManaged = 13;
constexpr uintptr_t kCudaAlignment = 16;

void AppendType(HoneError* error, HoneDataType type) {
  switch (type.code) {
    case HONE_INT:
      Append(error, "int%d", type.bits);
      break;
    case HONE_UINT:
      Append(error, "uint%d", type.bits);
      break;
    case HONE_FLOAT:
      Append(error, "float%d", type.bits);
      break;
    case HONE_BFLOAT:
      Append(error, "bfloat%d", type.bits);
      break;
    case HONE_BOOL:
      Append(error, "bool");
      if (type.bits != 8) Append(error, "%d", type.bits);
      break;
    default:
      Append(error, "code %d of %d bits", type.code, type.bits);
  }
  if (type.lanes != 1) Append(error, " with %d lanes", type.lanes);
}

void AppendList(HoneError* error, const int64_t* values, int32_t count) {
  Append(error, "[");
  for (int32_t i = 0; i < std::min(count, kMaxPrintedRank); ++i) {
    Append(error, "%s%" PRId64, i == 0 ? "" : ", ", values[i]);
  }
  Append(error, "%s]", count > kMaxPrintedRank ? ", ..." : "");
}

bool SameType(HoneDataType a, HoneDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

bool Fits(const int64_t* shape, const int64_t* wanted, int32_t rank) {
  return std::equal(shape, shape + rank, wanted, [](int64_t size, int64_t expected) {
    return size >= 0 && (size == expected || expected == HONE_ANY_SIZE);
  });
}

bool IsRowMajor(const HoneTensor& tensor) {
  if (tensor.strides == nullptr) return true;
  int64_t stride = 1;
  for (int32_t axis = tensor.ndim - 1; axis >= 0; --axis) {
    // Frameworks give an axis of one element any stride.
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

}  // namespace

HoneStatus CheckResultShape(const HoneTensorInfo& output, const int64_t* shape,
                            const int64_t* wanted, HoneError* error) {
  if (Fits(shape, wanted, output.tensor.ndim)) return HONE_OK;
  Fail(error, HONE_INVALID_ARGUMENT, "output '%s' came to have shape ", output.name);
  AppendList(error, shape, output.tensor.ndim);
  Append(error, ", and should have ");
  AppendList(error, wanted, output.tensor.ndim);
  return HONE_INVALID_ARGUMENT;
}

int64_t BytesOf(const HoneTensor& like, const int64_t* shape) {
  constexpr int64_t kMostBytes = int64_t{1} << 56U;
  int64_t bytes = like.dtype.bits / 8;
  for (int32_t axis = 0; axis < like.ndim; ++axis) {
    if (shape[axis] < 0 || __builtin_mul_overflow(bytes, shape[axis], &bytes) || bytes > kMostBytes)
      return -1;
  }
  return bytes;
}

bool IsOnCudaDevice(const HoneTensor& tensor) {
  return tensor.device.device_type == HONE_CUDA || tensor.device.device_type == kCudaManaged;
}

HoneStatus CheckTensor(const char* role, const HoneTensorInfo& wanted, const HoneTensor& given,
                       int cuda_ordinal, HoneError* error) {
  const auto refuse = [&](const char* problem) {
    return Fail(error, HONE_INVALID_ARGUMENT, "%s '%s' %s", role, wanted.name, problem);
  };
  const int32_t device = given.device.device_type;
  const bool is_on_cuda = cuda_ordinal >= 0 && IsOnCudaDevice(given);
  if (!is_on_cuda && device != HONE_CPU && device != kCudaHost && device != kRocmHost) {
    refuse("is on DLPack device type ");
    Append(error, "%d, but the model takes tensors on the CPU (type %d)%s", device, HONE_CPU,
           cuda_ordinal >= 0 ? " or on CUDA" : "");
    return HONE_INVALID_ARGUMENT;
  }
  if (is_on_cuda && device == HONE_CUDA && given.device.device_id != cuda_ordinal) {
    refuse("is on CUDA device ");
    Append(error, "%d, but the model is on device %d; move it, or set HONE_GPU",
           given.device.device_id, cuda_ordinal);
    return HONE_INVALID_ARGUMENT;
  }
  if (!SameType(given.dtype, wanted.tensor.dtype)) {
    refuse("has type ");
    AppendType(error, given.dtype);
    Append(error, ", but the model was compiled for ");
    AppendType(error, wanted.tensor.dtype);
    return HONE_INVALID_ARGUMENT;
  }
  if (given.ndim < 0 || (given.ndim > 0 && given.shape == nullptr)) return refuse("has no shape");
  if (std::count(given.shape, given.shape + given.ndim, HONE_ANY_SIZE) > 0) {
    refuse("has shape ");
    AppendList(error, given.shape, given.ndim);
    Append(error,
           ", where -1 is a size that the model leaves open; point `shape` at the real sizes");
    return HONE_INVALID_ARGUMENT;
  }
  if (given.ndim != wanted.tensor.ndim || !Fits(given.shape, wanted.tensor.shape, given.ndim)) {
    refuse("has shape ");
    AppendList(error, given.shape, given.ndim);
    Append(error, ", but the model was compiled for ");
    AppendList(error, wanted.tensor.shape, wanted.tensor.ndim);
    return HONE_INVALID_ARGUMENT;
  }
  const int64_t bytes = BytesOf(given, given.shape);
  if (bytes <= 0) return bytes == 0 ? HONE_OK : refuse("is too large");
  if (!IsRowMajor(given)) {
    refuse("has strides ");
    AppendList(error, given.strides, given.ndim);
    Append(error, ", which are not row-major; pass a contiguous copy");
    return HONE_INVALID_ARGUMENT;
  }
  if (given.data == nullptr) return refuse("has no data");
  const uintptr_t start = reinterpret_cast<uintptr_t>(given.data) + given.byte_offset;
  if (is_on_cuda && start % kCudaAlignment != 0)
    return refuse("is on the GPU, but not aligned to 16 bytes");
  if (start % (given.dtype.bits / 8) != 0) {
    return refuse("has data that is not aligned to the size of its elements");
  }
  return HONE_OK;
}

}  // namespace hone::runtime
