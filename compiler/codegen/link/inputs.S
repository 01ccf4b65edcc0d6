/* The files that every link needs, so that hone needs none beside it. The build gives the paths. */
.macro embed name, path
  .section .rodata.\name, "a", @progbits
  .balign 16
  .globl \name\()_begin, \name\()_end
\name\()_begin:
  .incbin "\path"
\name\()_end:
.endm

embed hone_arm_builtins, ARM_BUILTINS
embed hone_arm_libc_stub, ARM_LIBC_STUB
embed hone_arm_libdl_stub, ARM_LIBDL_STUB
embed hone_arm_runtime, ARM_RUNTIME
embed hone_builtins, BUILTINS
embed hone_libc_stub, LIBC_STUB
embed hone_libdl_stub, LIBDL_STUB
embed hone_model_script, MODEL_SCRIPT
embed hone_runtime, RUNTIME

.section .note.GNU-stack, "", @progbits
