/* libcudart, at its public API. VERSION is the runtime's, such as 12050. */
#include <driver_types.h>

#include "driver.h"

static __thread int device, last_error;

/* From CUDA 11 on, a driver serves every runtime of its own major version. */
static int start(void) {
  int driver = machine()->driver_cuda;
  if (VERSION >= 11000 ? driver / 1000 < VERSION / 1000 : driver < VERSION) return INSUFFICIENT_DRIVER;
  return cuInit(0);
}

int cudaRuntimeGetVersion(int *version) {
  *version = VERSION;
  return 0;
}

int cudaDriverGetVersion(int *version) {
  *version = machine()->driver_cuda;
  return 0;
}

int cudaGetDevice(int *current) {
  *current = device;
  return start();
}

int cudaGetDeviceCount(int *count) { return start() ?: cuDeviceGetCount(count); }

int cudaSetDevice(int chosen) {
  MAY_FAIL();
  void *context;
  int error = start() ?: cuDevicePrimaryCtxRetain(&context, chosen);
  if (error) return error;
  device = chosen;
  return cuCtxSetCurrent(context);
}

int cudaDeviceGetAttribute(int *value, int attribute, int of) { return cuDeviceGetAttribute(value, attribute, of); }
int cudaMemGetInfo(size_t *free, size_t *total) { return cuMemGetInfo_v2(free, total); }

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = -5;
  return 0;
}

int cudaGetDeviceProperties(struct cudaDeviceProp *properties, int of) {
  const struct gpu *gpu = &machine()->gpus[gpu_of(of)];
  /* Before CUDA 12 the struct is shorter, but begins alike. */
  memset(properties, 0, VERSION < 12000 ? 700 : sizeof *properties);
  snprintf(properties->name, sizeof properties->name, "%s", gpu->name);
  properties->totalGlobalMem = gpu->total;
  properties->major = gpu->capability / 10;
  properties->minor = gpu->capability % 10;
  properties->multiProcessorCount = gpu->multiprocessors;
  properties->sharedMemPerBlock = 49152;
  properties->regsPerBlock = 65536;
  properties->warpSize = 32;
  properties->maxThreadsPerBlock = 1024;
  properties->maxThreadsPerMultiProcessor = 1536;
  for (int axis = 0; axis < 3; axis++) {
    properties->maxThreadsDim[axis] = 1024;
    properties->maxGridSize[axis] = 65535;
  }
  return 0;
}

int cudaGetDeviceProperties_v2(struct cudaDeviceProp *properties, int of) {
  return cudaGetDeviceProperties(properties, of);
}

const char *cudaGetErrorString(int code) {
  const char *text;
  if (code == INSUFFICIENT_DRIVER) return "CUDA driver version is insufficient for CUDA runtime version";
  return cuGetErrorString(code, &text) ? "unrecognized error code" : text;
}

const char *cudaGetErrorName(int code) { return "cudaErrorSimulated"; }
int cudaLaunchKernel(void) { return last_error = injected_fault(__func__); }
int cudaPeekAtLastError(void) { return last_error; }

int cudaGetLastError(void) {
  int error = last_error;
  last_error = 0;
  return error;
}

int cudaFuncGetAttributes(struct cudaFuncAttributes *attributes) {
  attributes->sharedSizeBytes = 0;
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = machine()->gpus[gpu_of(device)].capability;
  return 0;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) {
  *blocks = 1;
  return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes) {
  memmove(to, from, bytes);
  return 0;
}

int cudaMemsetAsync(void *to, int value, size_t bytes) {
  memset(to, value, bytes);
  return 0;
}

DOES_NOTHING(cudaFree)
DOES_NOTHING(cudaDeviceSynchronize)
DOES_NOTHING(cudaStreamSynchronize)
MAKES_HANDLE(cudaGetFuncBySymbol)

/* What the host code that nvcc generates calls. */
void **__cudaRegisterFatBinary(void) { return calloc(1, 8); }
DOES_NOTHING(__cudaRegisterFatBinaryEnd)
DOES_NOTHING(__cudaUnregisterFatBinary)
DOES_NOTHING(__cudaRegisterFunction)
DOES_NOTHING(__cudaRegisterVar)
DOES_NOTHING(__cudaPushCallConfiguration)
DOES_NOTHING(__cudaPopCallConfiguration)
