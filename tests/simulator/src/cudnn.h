/* What the parts of libcudnn share. */
#pragma once
#include "driver.h"

struct tensor {
  int rank, sizes[8];
};

int cudnnGetFilterNdDescriptor(struct tensor *filter, int room, int *type, int *format, int *rank, int *sizes);

#define DESCRIPTOR(kind)                      \
  MAKES_HANDLE(cudnnCreate##kind##Descriptor) \
  DOES_NOTHING(cudnnDestroy##kind##Descriptor)
