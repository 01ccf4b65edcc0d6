/* Calls a model that is linked in as a bundle. All memory is this program's own. */
#include <stdio.h>

#include "similarity.h"

static char workspace[SIMILARITY_WORKSPACE_BYTES(1)];

int main(void) {
  const float query[SIMILARITY_QUERY_ELEMENTS] = {3, 4, 0, 0};
  const float rows[SIMILARITY_ROWS_ELEMENTS] = {6, 8, 0, 0, /**/ 1, 0, 0, 0, /**/ 0, 0, 1, 1};
  float cosines[SIMILARITY_OUTPUT_ELEMENTS];

  const struct similarity_inputs inputs = {.query = query, .rows = rows};
  const struct similarity_outputs outputs = {.output = cosines};
  if (similarity_run(&inputs, &outputs, workspace) != 0) {
    fprintf(stderr, "this CPU cannot run the model\n");
    return 1;
  }
  printf("%.2f %.2f %.2f\n", cosines[0], cosines[1], cosines[2]);
  return 0;
}
