// An allocator with one lock, which leaves errno changed as allocators may.
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

void *__libc_calloc(size_t count, size_t size);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *calloc(size_t count, size_t size) {
  pthread_mutex_lock(&lock);
  void *block = __libc_calloc(count, size);
  pthread_mutex_unlock(&lock);
  errno = ENOMEM;
  return block;
}

void inside_allocator(void (*function)(void)) {
  pthread_mutex_lock(&lock);
  function();
  pthread_mutex_unlock(&lock);
}
