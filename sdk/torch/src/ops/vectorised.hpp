#pragma once

// Compiled for several instruction sets, of which the best is chosen at load time. Files that use it are built without
// contraction into fused multiply-adds, so they all round alike.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif
