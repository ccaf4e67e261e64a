/* All that differs between Linux and Windows. */
#pragma once
#include <stddef.h>

int current_pid(void);
int is_alive(int pid);
void sleep_a_second(void);
/* As it is now. A Windows C runtime's getenv knows only what it was at the start. */
const char *variable(const char *name);

/* One lock for each library. */
void lock(void);
void unlock(void);

/* Device memory is host memory that is mapped lazily, so a 24 GB pool costs nothing. */
void *map_memory(size_t bytes);
void unmap_memory(void *address, size_t bytes);

/* A function of the driver's library, by name. */
void *driver_function(const char *name);
