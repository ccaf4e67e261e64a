/* libcudnn, with convolutions that do nothing. MAJOR, MINOR and PATCH are its version.
 * That a handle takes memory is our model, not NVIDIA's code. */
#include "cudnn.h"

/* cuDNN 9 renumbered its statuses. */
enum {
  STATUS_NOT_INITIALIZED = MAJOR >= 9 ? 1001 : 1,
  STATUS_INTERNAL_ERROR = MAJOR >= 9 ? 4000 : 4,
  STATUS_EXECUTION_FAILED = MAJOR >= 9 ? 5000 : 8,
  STATUS_NOT_SUPPORTED = MAJOR >= 9 ? 3000 : 9,
};

size_t cudnnGetVersion(void) {
  injected_fault(__func__);
  return MAJOR * (MAJOR >= 9 ? 10000 : 1000) + MINOR * 100 + PATCH;
}

int cudnnGetProperty(int part, int *value) {
  *value = (int[]){MAJOR, MINOR, PATCH}[part];
  return 0;
}

const char *cudnnGetErrorString(int status) {
  switch (status) {
    case STATUS_NOT_INITIALIZED: return "CUDNN_STATUS_NOT_INITIALIZED";
    case STATUS_INTERNAL_ERROR: return "CUDNN_STATUS_INTERNAL_ERROR";
    case STATUS_EXECUTION_FAILED: return "CUDNN_STATUS_EXECUTION_FAILED";
    case STATUS_NOT_SUPPORTED: return "CUDNN_STATUS_NOT_SUPPORTED";
    default: return "CUDNN_STATUS_SIMULATED";
  }
}

void cudnnGetLastErrorString(char *text, size_t size) {
  if (size) *text = '\0';
}

int cudnnCreate(void **handle) {
  MAY_FAIL();
  /* The first handle on a device pays for all, as if it loaded cuDNN's kernels. */
  static void *kernels[MAX_GPUS];
  void **loaded = &kernels[current_device()];
  if (!*loaded && cuMemAlloc_v2(loaded, machine()->cudnn_cost)) return STATUS_INTERNAL_ERROR;
  *handle = calloc(1, 64);
  return 0;
}

DOES_NOTHING(cudnnDestroy)
DOES_NOTHING(cudnnSetStream)
DOES_NOTHING(cudnnGraphVersionCheck)
DOES_NOTHING(cudnnOpsVersionCheck)
DOES_NOTHING(cudnnAdvVersionCheck)
DOES_NOTHING(cudnnOpsInferVersionCheck)
DOES_NOTHING(cudnnCnnInferVersionCheck)

/* The graph API, with one engine. */

int cudnnBackendCreateDescriptor(int type, void **descriptor) {
  *descriptor = calloc(1, 8);
  return 0;
}

int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t room, int64_t *count, int64_t *values) {
  enum { RESULTS = 202, ENGINE = 300, CONFIG = 401, WORKSPACE = 402, ENGINE_COUNT = 802, INDEX = 1301, INT64 = 3 };
  int has_one = name == RESULTS || name == ENGINE || name == CONFIG || name == WORKSPACE || name == ENGINE_COUNT ||
                name == INDEX;
  if (count) *count = has_one;
  if (has_one && room && values && type == INT64) *values = name == ENGINE_COUNT;
  return 0;
}

DOES_NOTHING(cudnnBackendDestroyDescriptor)
DOES_NOTHING(cudnnBackendSetAttribute)
DOES_NOTHING(cudnnBackendFinalize)
DOES_NOTHING(cudnnBackendExecute)

/* Convolutions through the older API. */

DESCRIPTOR(Tensor)
DESCRIPTOR(Filter)
DESCRIPTOR(Convolution)
DOES_NOTHING(cudnnSetFilterNdDescriptor)
DOES_NOTHING(cudnnSetConvolutionNdDescriptor)
DOES_NOTHING(cudnnSetConvolutionGroupCount)
DOES_NOTHING(cudnnSetConvolutionMathType)
DOES_NOTHING(cudnnConvolutionForward)

int cudnnGetConvolutionMathType(void *convolution, int *type) { return *type = 0; }

int cudnnGetConvolutionForwardWorkspaceSize(void *handle, void *x, void *w, void *convolution, void *y, int algorithm,
                                            size_t *bytes) {
  return *bytes = 0;
}

int cudnnGetFilterNdDescriptor(struct tensor *filter, int room, int *type, int *format, int *rank, int *sizes) {
  *type = *format = 0;
  *rank = filter->rank;
  memcpy(sizes, filter->sizes, room * sizeof *sizes);
  return 0;
}

int cudnnSetTensorNdDescriptor(struct tensor *tensor, int type, int rank, const int *sizes) {
  tensor->rank = rank;
  memcpy(tensor->sizes, sizes, rank * sizeof *sizes);
  return 0;
}
