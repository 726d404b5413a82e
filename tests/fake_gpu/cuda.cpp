// What a script calls in place of CUDA, over the cards of cards.hpp. It goes by the driver's name, libcuda.so.1.
#include "cards.hpp"

namespace {
bool has_started = false;
}

extern "C" {

int cuInit(unsigned /*flags*/) {  // NOLINT(readability-identifier-naming)
  has_started = true;
  return 0;
}

/// Until it has started, the driver answers CUDA_ERROR_NOT_INITIALIZED.
int cuDeviceGetCount(int* /*count*/) { return has_started ? 0 : 3; }  // NOLINT(readability-identifier-naming)

const char* fake_take(size_t card, uint64_t bytes, unsigned busy) {
  has_started = true;
  return fake_gpu::Cards::of_this_process().take(card, bytes, busy);
}

unsigned fake_busy(size_t card) { return fake_gpu::Cards::of_this_process().total(card).busy; }

uint64_t fake_size(size_t card) { return fake_gpu::Cards::of_this_process().sizes().at(card); }
}
