/* Links with the library that hone compiled from data/row_sums.relay, and with nothing else. */
#include "runtime/hone.h"

int main(void) {
  float x[2][3] = {{1, -2, 3}, {4, 5, -6}};
  float sums[2] = {0, 0};
  HoneTensor input = hone_input_info(0)->tensor;
  HoneTensor output = hone_output_info(0)->tensor;
  input.data = x;
  output.data = sums;

  HoneModel* model = NULL;
  HoneContext* context = NULL;
  if (hone_api_version() != HONE_API_VERSION) return 1;
  if (hone_model_load(&model, NULL) != HONE_OK) return 2;
  if (hone_context_create(model, NULL, &context, NULL) != HONE_OK) return 3;
  if (hone_set_input(context, "x", &input, NULL) != HONE_OK) return 4;
  if (hone_set_output(context, "output", &output, NULL) != HONE_OK) return 5;
  if (hone_run(context, NULL) != HONE_OK) return 6;
  hone_context_release(context);
  hone_model_release(model);
  return sums[0] == 4 && sums[1] == 9 ? 0 : 7;
}
