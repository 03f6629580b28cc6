// Prints one core's peak rate of fused multiply-adds, in GFLOP/s: twelve independent chains, best of many rounds.
#include <stdio.h>
#include <time.h>

#if defined __AVX512F__
enum { LANES = 16, CHAINS = 12 };
#elif defined __AVX2__
enum { LANES = 8, CHAINS = 12 };
#else
enum { LANES = 4, CHAINS = 24 };
#endif
enum { STEPS = 2000000, ROUNDS = 60 };
typedef float vector __attribute__((vector_size(4 * LANES)));

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

int main(void) {
  volatile float half = 0.5f, kept;
  double least = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    double start = seconds();
    vector factor = (vector){0} + half, chains[CHAINS];
#pragma GCC unroll 24
    for (int c = 0; c < CHAINS; c++) chains[c] = factor + (float)c;
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
      for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * factor + factor;
    }
#pragma GCC unroll 24
    for (int c = 1; c < CHAINS; c++) chains[0] += chains[c];
    for (int lane = 0; lane < LANES; lane++) kept = chains[0][lane];
    double took = seconds() - start;
    least = took < least ? took : least;
  }
  printf("%.1f\n", 2e-9 * LANES * CHAINS * STEPS / least);
  return kept == 0;
}
