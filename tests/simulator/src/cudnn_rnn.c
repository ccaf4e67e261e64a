/* libcudnn: one-layer LSTMs. TensorFlow checks the sizes of their weights. */
#include "cudnn.h"

struct rnn {
  int units, inputs;
};

DESCRIPTOR(Dropout)
DESCRIPTOR(RNN)
DESCRIPTOR(RNNData)
DOES_NOTHING(cudnnSetDropoutDescriptor)
DOES_NOTHING(cudnnSetRNNMatrixMathType)
DOES_NOTHING(cudnnSetRNNPaddingMode)
DOES_NOTHING(cudnnSetRNNProjectionLayers)
DOES_NOTHING(cudnnSetRNNDataDescriptor)
DOES_NOTHING(cudnnRNNForwardInference)
DOES_NOTHING(cudnnRNNForwardTraining)

int cudnnDropoutGetStatesSize(void *handle, size_t *bytes) { return *bytes = 0; }
int cudnnGetRNNWorkspaceSize(void *handle, void *rnn, int steps, void *x, size_t *bytes) { return *bytes = 0; }
int cudnnGetRNNTrainingReserveSize(void *handle, void *rnn, int steps, void *x, size_t *bytes) { return *bytes = 0; }

int cudnnGetRNNProjectionLayers(void *handle, struct rnn *rnn, int *recurrent, int *output) {
  *recurrent = rnn->units;
  return *output = 0;
}

int cudnnSetRNNDescriptor_v6(void *handle, struct rnn *rnn, int units) {
  MAY_FAIL();
  rnn->units = units;
  return 0;
}

int cudnnGetRNNDescriptor_v6(void *handle, struct rnn *rnn, int *units) {
  *units = rnn->units;
  return 0;
}

int cudnnGetRNNDescriptor(void *handle, struct rnn *rnn, int *units) {
  return cudnnGetRNNDescriptor_v6(handle, rnn, units);
}

enum { GATES = 4 };

/* The weights lie in this order: each gate's input matrix, each gate's recurrent matrix, then two biases a gate. */
static size_t matrices_before(int matrix, const struct rnn *rnn, const struct tensor *x) {
  int of_input = matrix < GATES ? matrix : GATES;
  return (size_t)rnn->units * (of_input * x->sizes[1] + (matrix - of_input) * rnn->units);
}

int cudnnGetRNNParamsSize(void *handle, struct rnn *rnn, struct tensor *x, size_t *bytes) {
  *bytes = sizeof(float) * (matrices_before(2 * GATES, rnn, x) + 2 * GATES * rnn->units);
  return 0;
}

int cudnnGetRNNLinLayerMatrixParams(void *handle, struct rnn *rnn, int layer, struct tensor *x, void *shape, float *w,
                                    int matrix, struct tensor *region, float **start) {
  *region = (struct tensor){3, {matrices_before(matrix + 1, rnn, x) - matrices_before(matrix, rnn, x), 1, 1}};
  *start = w + matrices_before(matrix, rnn, x);
  return 0;
}

int cudnnGetRNNLinLayerBiasParams(void *handle, struct rnn *rnn, int layer, struct tensor *x, void *shape, float *w,
                                  int bias, struct tensor *region, float **start) {
  *region = (struct tensor){3, {rnn->units, 1, 1}};
  *start = w + matrices_before(2 * GATES, rnn, x) + bias * rnn->units;
  return 0;
}

/* The same through the API that cuDNN 8 brought, where the descriptor knows the input's size. */

DOES_NOTHING(cudnnRNNForward)

int cudnnSetRNNDescriptor_v8(struct rnn *rnn, int algorithm, int cell, int bias, int direction, int input_mode,
                             int type, int precision, int math, int inputs, int units) {
  MAY_FAIL();
  *rnn = (struct rnn){units, inputs};
  return 0;
}

int cudnnGetRNNWeightSpaceSize(void *handle, struct rnn *rnn, size_t *bytes) {
  return cudnnGetRNNParamsSize(handle, rnn, &(struct tensor){3, {1, rnn->inputs, 1}}, bytes);
}

int cudnnGetRNNWeightParams(void *handle, struct rnn *rnn, int layer, size_t bytes, float *w, int index,
                            struct tensor *matrix, float **matrix_start, struct tensor *bias, float **bias_start) {
  struct tensor x = {3, {1, rnn->inputs, 1}};
  cudnnGetRNNLinLayerMatrixParams(handle, rnn, layer, &x, NULL, w, index, matrix, matrix_start);
  return cudnnGetRNNLinLayerBiasParams(handle, rnn, layer, &x, NULL, w, index, bias, bias_start);
}

int cudnnGetRNNTempSpaceSizes(void *handle, void *rnn, int mode, void *x, size_t *workspace, size_t *reserve) {
  if (reserve) *reserve = 64; /* with none, TensorFlow leaves an output unset */
  if (workspace) *workspace = 0;
  return 0;
}

int cudnnGetTensorNdDescriptor(struct tensor *tensor, int room, int *type, int *rank, int *sizes) {
  int format;
  return cudnnGetFilterNdDescriptor(tensor, room, type, &format, rank, sizes);
}

int cudnnGetRNNDescriptor_v8(struct rnn *rnn, int *algorithm, int *cell, int *bias, int *direction, int *input_mode,
                             int *type, int *precision, int *math, int *inputs, int *units, int *projection) {
  *units = *projection = rnn->units;
  return 0;
}
