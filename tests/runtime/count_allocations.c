/* Preloaded into a process, this counts its calls to glibc's allocators. */
#include <stddef.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

long allocations;

#define COUNTED(call) (allocations++, __libc_##call)

void *malloc(size_t size) { return COUNTED(malloc(size)); }
void *calloc(size_t count, size_t size) { return COUNTED(calloc(count, size)); }
void *realloc(void *block, size_t size) { return COUNTED(realloc(block, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return COUNTED(memalign(alignment, size)); }

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = COUNTED(memalign(alignment, size));
    return *block == NULL;
}
