/* Phase functions for testing the linker and the runtime without the code generator. */
#include <string.h>

#include "runtime/hone.h" /* Which proves that the header is C99. */

/* arguments[2] = arguments[0] + arguments[1], with symbols[0] floats in each task. */
void Add(void* const* arguments, const int64_t* symbols, void* scratch, int64_t task) {
  const float* a = (const float*)arguments[0] + task * symbols[0];
  const float* b = (const float*)arguments[1] + task * symbols[0];
  float* sum = scratch;
  for (int64_t i = 0; i < symbols[0]; ++i) sum[i] = a[i] + b[i];
  memcpy((float*)arguments[2] + task * symbols[0], sum, symbols[0] * sizeof(float));
}

/* Doubles arguments[2] in place. */
void Double(void* const* arguments, const int64_t* symbols, void* scratch, int64_t task) {
  float* values = (float*)arguments[2] + task * symbols[0];
  for (int64_t i = 0; i < symbols[0]; ++i) values[i] *= 2;
}

/* The first of three int64 becomes its product with the second over the third, by a builtin. */
void Scale(void* const* arguments, const int64_t* symbols, void* scratch, int64_t task) {
  int64_t* values = arguments[0];
  values[0] = (int64_t)((__int128_t)values[0] * values[1] / values[2]);
}
