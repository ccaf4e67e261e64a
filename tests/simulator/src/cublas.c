/* libcublas and libcublasLt. That a handle takes memory is our model, not NVIDIA's code. */
#include "driver.h"

enum { STATUS_NOT_INITIALIZED = 1, STATUS_ALLOC_FAILED = 3, STATUS_EXECUTION_FAILED = 13 };

int cublasCreate_v2(void **handle) {
  MAY_FAIL();
  return cuMemAlloc_v2(handle, machine()->cublas_cost) ? STATUS_ALLOC_FAILED : 0;
}

int cublasDestroy_v2(void *handle) { return cuMemFree_v2(handle); }
int cublasGetMathMode(void *handle, int *mode) { return *mode = 0; }
int cublasGetPointerMode_v2(void *handle, int *mode) { return *mode = 0; }

int cublasGetVersion_v2(void *handle, int *version) {
  *version = 120503;
  return 0;
}

const char *cublasGetStatusName(int status) {
  switch (status) {
    case STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    default: return "CUBLAS_STATUS_SIMULATED";
  }
}

const char *cublasGetStatusString(int status) {
  return status == STATUS_NOT_INITIALIZED ? "the library was not initialized" : cublasGetStatusName(status);
}

MAKES_HANDLE(cublasLtCreate)
DOES_NOTHING(cublasLtDestroy)
DOES_NOTHING(cublasSetStream_v2)
DOES_NOTHING(cublasSetMathMode)
DOES_NOTHING(cublasSetPointerMode_v2)
DOES_NOTHING(cublasSetWorkspace_v2)
DOES_NOTHING(cublasSgemm_v2)
DOES_NOTHING(cublasSgemv_v2)
DOES_NOTHING(cublasGemmEx)
DOES_NOTHING(cublasSgemmEx)
