// Makes CUDA C compile for the host. It includes no library header, since
// parsing those would take longer than compiling the kernels.
#include "abi.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __syncthreads() standin_barrier(__COUNTER__)
#define __syncwarp() standin_vote(__COUNTER__, ~0u, false)
#define __any_sync(mask, yes) standin_vote(__COUNTER__, mask, yes)

struct __align__(16) float4 {
  float x, y, z, w;
};

// Blocks run one at a time, so they can all use the same variable.
#define __shared__ static

static const Dim3 &threadIdx = standin_place.thread, &blockIdx = standin_place.block;
static const Dim3 &blockDim = standin_place.blockSize, &gridDim = standin_place.gridSize;

extern "C" {
float sqrtf(float), fabsf(float), floorf(float), rintf(float), fmaf(float, float, float);
double fabs(double), sqrt(double);
}

template <class T> inline T __ldg(const T *p) { return *p; }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

#define STANDIN_MIN_MAX(T)                          \
  inline T min(T a, T b) { return a < b ? a : b; } \
  inline T max(T a, T b) { return a > b ? a : b; }
STANDIN_MIN_MAX(int)
STANDIN_MIN_MAX(unsigned)
STANDIN_MIN_MAX(long long)

// The linker's bounds of the zeroed data, which holds the shared variables and nothing else.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

namespace standin {
template <auto kernel, class = decltype(kernel)> struct Entry;
template <auto kernel, class... A> struct Entry<kernel, void (*)(A...)> {
  static_assert(((sizeof(A) == 8) && ...), "gorgonia.org/cu passes eight bytes for each argument");
  static constexpr int args = sizeof...(A);

  static void run(const unsigned long long *slots) {
    // Braces evaluate their elements in order.
    struct Call {
      Call(A... a) { kernel(a...); }
    } call{__builtin_bit_cast(A, *slots++)...};
  }
};
}  // namespace standin

#define STANDIN_KERNEL(name)                                                              \
  extern "C" __attribute__((visibility("default"))) const Kernel standin_kernel_##name = { \
      standin::Entry<name>::run, standin::Entry<name>::args, __bss_start, _end};
