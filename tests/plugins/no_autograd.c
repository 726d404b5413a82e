/* Preloaded, this ends any process that calls torch::autograd::grad. */
#include <stdio.h>
#include <stdlib.h>

void grad(void) __asm__("_ZN5torch8autograd4gradERKSt6vectorIN2at6TensorESaIS3_EES7_S7_St8optionalIbEbb");

void grad(void) {
  fputs("autograd was called\n", stderr);
  _Exit(1);
}
