#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "system.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

int current_pid(void) { return getpid(); }
void sleep_a_second(void) { sleep(1); }
const char *variable(const char *name) { return getenv(name); }
void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

int is_alive(int pid) {
  char path[64];
  /* A zombie has no exe and, as on a real driver, holds no memory. EACCES is another user's live process. */
  snprintf(path, sizeof path, "/proc/%d/exe", pid);
  return access(path, F_OK) == 0 || errno != ENOENT;
}

void *map_memory(size_t bytes) {
  void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address == MAP_FAILED ? NULL : address;
}

void unmap_memory(void *address, size_t bytes) { munmap(address, bytes); }
void *driver_function(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), name); }
