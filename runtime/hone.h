/* The C API of a model compiled by hone. Every compiled model exports these functions: link with
 * one model, or dlopen several. This header is C99 and needs no other file.
 *
 *   A model holds the weights. Any number of threads may share it.
 *   A context holds the memory of one run. One thread at a time may use it.
 *   A pool holds worker threads. Any contexts may share it, even those of different libraries.
 *
 * Release contexts before their model and pool, and all three before closing the library that made
 * them. The release functions accept NULL.
 */
#ifndef HONE_H
#define HONE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C. */

/* Changes only if a program written for an earlier header would stop working. */
#define HONE_API_VERSION 1

/* Tensors are DLPack's. Include <dlpack/dlpack.h> first to make these the very same types. */
#ifdef DLPACK_DLPACK_H_
typedef DLDevice HoneDevice;
typedef DLDataType HoneDataType;
typedef DLTensor HoneTensor;
#else
typedef struct HoneDevice {
  int32_t device_type; /* HONE_CPU or HONE_CUDA. */
  int32_t device_id;
} HoneDevice;

typedef struct HoneDataType {
  uint8_t code; /* HONE_FLOAT, HONE_INT and so on. */
  uint8_t bits;
  uint16_t lanes; /* 1. */
} HoneDataType;

typedef struct HoneTensor {
  void* data;
  HoneDevice device;
  int32_t ndim;
  HoneDataType dtype;
  int64_t* shape;
  int64_t* strides; /* In elements. NULL means row-major, the only order that a model takes. */
  uint64_t byte_offset;
} HoneTensor;
#endif

enum { HONE_CPU = 1, HONE_CUDA = 2 };
enum { HONE_INT = 0, HONE_UINT = 1, HONE_FLOAT = 2, HONE_BFLOAT = 4, HONE_BOOL = 6 };

typedef enum HoneStatus {
  HONE_OK = 0,
  HONE_INVALID_ARGUMENT = 1,
  HONE_UNSUPPORTED_CPU = 2,
  HONE_OUT_OF_MEMORY = 3,
  HONE_DAMAGED_LIBRARY = 4,
  HONE_UNSUPPORTED_GPU = 5, /* It or its driver is missing, or too old. */
  HONE_GPU_ERROR = 6,       /* After a fault, CUDA is unusable until the process ends. */
  HONE_PROGRAM_ERROR = 7    /* A match? failed, or calls were nested too deep. */
} HoneStatus;

/* A function that fails explains why in its last argument, unless that is NULL. */
typedef struct HoneError {
  char message[1024];
} HoneError;

typedef struct HoneModel HoneModel;
typedef struct HoneContext HoneContext;
typedef struct HonePool HonePool;
typedef struct HoneBuffer HoneBuffer;

/* Descriptions belong to the library and are read-only. Later releases may append fields. */
typedef struct HoneModelInfo {
  size_t input_count;
  size_t output_count;
  size_t kernel_count;
  const char* cpu;      /* The processor that it was tuned for, or a GPU: "cuda:sm_80". */
  const char* features; /* The instruction sets that it needs, separated by spaces. */
  int64_t threads;      /* The number that it was compiled for. */
  int64_t weight_bytes;
  int64_t arena_bytes;
} HoneModelInfo;

/* A size that may differ from run to run. A tensor that has one has no strides, and -1 bytes. */
enum { HONE_ANY_SIZE = -1 };

typedef struct HoneTensorInfo {
  const char* name;
  HoneTensor tensor; /* Complete but for `data`: copy it and point it at your own. */
  int64_t bytes;
  /* NULL, unless a size is HONE_ANY_SIZE. Then each axis has a name, which may be "". Runs are
   * fastest when the inputs' sizes that share a name are equal. */
  const char* const* size_names;
} HoneTensorInfo;

typedef struct HoneKernelInfo {
  const char* name;
  const char* description;
  int64_t flops;
  int64_t bytes; /* The least that it must read and write. */
} HoneKernelInfo;

/* The HONE_API_VERSION of the library. */
int hone_api_version(void);

/* These work on any CPU. An index past the last gives NULL. A library for several targets describes
 * the one that it chose when it was opened. */
const HoneModelInfo* hone_model_info(void);
const HoneTensorInfo* hone_input_info(size_t index);
/* Those that need not be set, and that `input_count` leaves out: inputs that have a default, the
 * int64 "hone_seed" of a model that draws random numbers, and a stream's int64 "hone_last_rows". */
const HoneTensorInfo* hone_optional_input_info(size_t index);
const HoneTensorInfo* hone_output_info(size_t index);
const HoneKernelInfo* hone_kernel_info(size_t index);

/* Checks the CPU, and moves the weights to huge pages if it can. A model for a GPU opens the
 * device, and moves its code and weights there. */
HoneStatus hone_model_load(HoneModel** model, HoneError* error);
void hone_model_release(HoneModel* model);

/* Keeps each worker on one CPU. The caller's thread is left as it is. */
enum { HONE_POOL_PIN = 1 };

/* `threads` counts the caller. 0 means the number that the model was compiled for, or as many as
 * the affinity mask and the cgroup quota allow if that is fewer. With 0 and no flags, all the
 * process's models that want as many threads share them. */
HoneStatus hone_pool_create(int threads, unsigned flags, HonePool** pool, HoneError* error);
int hone_pool_threads(const HonePool* pool);
void hone_pool_release(HonePool* pool);

/* A NULL `pool` stands for one of 0 threads and no flags. */
HoneStatus hone_context_create(HoneModel* model, HonePool* pool, HoneContext** context,
                               HoneError* error);
void hone_context_release(HoneContext* context);

/* Later runs read the input from `tensor`'s data, which is not copied and must outlive them. It
 * must be aligned for its type; 64 bytes is fastest. A model for a GPU copies the host's memory in
 * each run. One for CUDA also takes memory of its own device, aligned to 16 bytes, with no copy.
 * A NULL `tensor` unsets an optional input. */
HoneStatus hone_set_input(HoneContext* context, const char* name, const HoneTensor* tensor,
                          HoneError* error);

/* Later runs write the output to `tensor`'s data, which may overlap no other input or output. With
 * a NULL `tensor`, as at first, they write it to memory that the context owns. If the output has
 * HONE_ANY_SIZE, a run fails unless its result has the shape of `tensor`. */
HoneStatus hone_set_output(HoneContext* context, const char* name, const HoneTensor* tensor,
                           HoneError* error);

/* Describes the memory that runs write the output to. If that is the context's and the output has
 * HONE_ANY_SIZE, ask after each run: the data and shape last until the next run has ended, so they
 * may be an input of that one. */
HoneStatus hone_get_output(const HoneContext* context, const char* name, HoneTensor* tensor,
                           HoneError* error);

/* Like hone_get_output for an output that has HONE_ANY_SIZE and is in the context's memory, but the
 * data is then the caller's until it releases `buffer`. Each run's result can be taken once. */
HoneStatus hone_take_output(HoneContext* context, const char* name, HoneTensor* tensor,
                            HoneBuffer** buffer, HoneError* error);
void hone_buffer_release(HoneBuffer* buffer);

/* Gives HONE_INVALID_ARGUMENT if a value such as an index is out of range. The outputs then mean
 * nothing, and the context stays usable. */
HoneStatus hone_run(HoneContext* context, HoneError* error);

/* A model that was compiled with state keeps it in each context, which is then a *stream*: a run
 * goes on from the one before. The state starts empty or zero, and a run that fails leaves it as it
 * was. This names each of its tensors, and gives NULL past the last. */
const char* hone_state_name(size_t index);
void hone_state_reset(HoneContext* context);
/* The two contexts are of one library. */
HoneStatus hone_state_copy(HoneContext* to, const HoneContext* from, HoneError* error);
/* Makes `to` a batch of `count` sequences: number sequences[i] of from[i], or with NULL
 * `sequences`, the only one of each. Those that are shorter than the longest get zeros after their
 * end. */
HoneStatus hone_state_gather(HoneContext* to, const HoneContext* const* from,
                             const int64_t* sequences, size_t count, HoneError* error);
/* Of a state that grows, as a cache of keys does by a position for each token. Otherwise 0. */
int64_t hone_state_length(const HoneContext* context);
/* Goes back to an earlier length, if the state has only grown since. */
HoneStatus hone_state_cut(HoneContext* context, int64_t length, HoneError* error);

/* Runs once, and stores the time of each kernel in `seconds`, which holds `count` = kernel_count.
 */
HoneStatus hone_profile(HoneContext* context, double* seconds, size_t count, HoneError* error);

/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif /* HONE_H */
