// What the stand-in shares with the kernels that it compiles for the host.
#pragma once

struct Dim3 {
  unsigned x, y, z;
};

// Place is where the running thread is in its launch.
struct Place {
  Dim3 thread, block, blockSize, gridSize;
};

// Kernel is exported from a compiled module as standin_kernel_NAME.
struct Kernel {
  void (*run)(const unsigned long long *args);
  int args;
  char *sharedBegin, *sharedEnd;
};

extern "C" {
__attribute__((visibility("default"))) extern Place standin_place;

// standin_barrier returns once all of the block's threads have called it with the same site.
__attribute__((visibility("default"))) void standin_barrier(int site);

// standin_vote does so for the lanes of a warp, which the mask must name all. It returns whether any has voted yes.
__attribute__((visibility("default"))) bool standin_vote(int site, unsigned mask, bool yes);
}
