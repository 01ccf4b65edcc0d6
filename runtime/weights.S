/* A placeholder that gets a segment of its own, last in the library. The compiler appends the real
 * weights to the linked file and points the segment at them. */
  .section .hone.weights, "aR", @progbits
  .globl hone_weights
hone_weights:
  .byte 0

/* model.lds needs a .bss to put that segment after. */
  .section .bss.anchor, "awR", @nobits
  .zero 1

  .section .note.GNU-stack, "", @progbits
