/* Stands in for libc.so.6 when hone links, so that linking needs no file of the system's, and fails
 * on any symbol that glibc 2.28 lacks. libc_stub_*.map give the versions. */
#define STUB(name) __asm__(".globl " #name "\n.type " #name ", @function\n" #name ": .byte 0")

STUB(__errno_location);
STUB(__sched_cpucount);
STUB(abort);
STUB(bcmp);
STUB(calloc);
STUB(clock_gettime);
STUB(close);
STUB(dl_iterate_phdr);
STUB(free);
STUB(getauxval);
STUB(getenv);
STUB(getpid);
STUB(madvise);
STUB(malloc);
STUB(malloc_usable_size);
STUB(memcmp);
STUB(memcpy);
STUB(memmove);
STUB(memset);
STUB(mmap);
STUB(mremap);
STUB(munmap);
STUB(open);
STUB(read);
STUB(sched_getaffinity);
STUB(sched_setaffinity);
STUB(sched_yield);
STUB(sigdelset);
STUB(sigfillset);
STUB(sigprocmask);
STUB(snprintf);
STUB(strcmp);
STUB(strcspn);
STUB(strerror);
STUB(strlen);
STUB(strrchr);
STUB(strsep);
STUB(strspn);
STUB(strstr);
STUB(strtoll);
STUB(syscall);
STUB(vsnprintf);
