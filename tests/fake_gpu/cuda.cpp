// What a script calls in place of CUDA, over the cards of cards.hpp. It goes by the driver's name, libcuda.so.1.
#include "cards.hpp"

extern "C" {

const char* fake_take(size_t card, uint64_t bytes, unsigned busy) {
  return fake_gpu::Cards::of_this_process().take(card, bytes, busy);
}

unsigned fake_busy(size_t card) { return fake_gpu::Cards::of_this_process().total(card).busy; }

uint64_t fake_size(size_t card) { return fake_gpu::Cards::of_this_process().sizes().at(card); }
}
