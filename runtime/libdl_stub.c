/* Stands in for libdl.so.2, as libc_stub.c does for libc. Only a model for a GPU needs it. */
__asm__(".globl dlopen\n.type dlopen, @function\ndlopen: .byte 0");
__asm__(".globl dlsym\n.type dlsym, @function\ndlsym: .byte 0");
