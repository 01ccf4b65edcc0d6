/* The pretrained trees, so that hone needs no file beside it. The build gives the path. */
.section .rodata.hone_ranker, "a", @progbits
.globl hone_ranker_begin, hone_ranker_end
hone_ranker_begin:
  .incbin TREES
hone_ranker_end:

.section .note.GNU-stack, "", @progbits
