#include <windows.h>

#include "system.h"

static SRWLOCK mutex = SRWLOCK_INIT;

int current_pid(void) { return GetCurrentProcessId(); }
void sleep_a_second(void) { Sleep(1000); }
void lock(void) { AcquireSRWLockExclusive(&mutex); }
void unlock(void) { ReleaseSRWLockExclusive(&mutex); }

const char *variable(const char *name) {
  static char value[1024];
  return GetEnvironmentVariableA(name, value, sizeof value) ? value : NULL;
}

int is_alive(int pid) {
  HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, pid);
  int alive = process && WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
  if (process) CloseHandle(process);
  return alive;
}

void *map_memory(size_t bytes) { return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }
void unmap_memory(void *address, size_t bytes) { VirtualFree(address, 0, MEM_RELEASE); }
void *driver_function(const char *name) { return GetProcAddress(GetModuleHandleA("nvcuda.dll"), name); }
