// Names of the same length give code objects of the same size and layout.
#define KERNEL extern "C" __attribute__((global))

KERNEL void FIRST(int *data) { data[0] += 1; }

KERNEL void second(int *data) { data[1] *= 3; }

__attribute__((device)) int variable;
