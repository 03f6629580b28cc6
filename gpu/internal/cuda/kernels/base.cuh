// A value is [member][tile][element][lane]: a warp runs along the 32 samples of a
// tile, so every load coalesces, and all offsets within a tile are constants.
// Each kernel is a template over a struct S of its sizes. blockIdx.y is the member.

typedef long long i64;
typedef unsigned long long u64;

constexpr int LANES = 32;

// Args is what every kernel is launched with; see the Go type of that name.
struct Args {
  float *out;
  const float *in, *other, *params, *table;
  i64 weight, bias, gamma, beta, tiles, inTiles, otherTiles, samples, first;

  // The thread's lane of a tile of each value, given the value's elements.
  __device__ float *outAt(i64 tile, int size) const { return out + at(tiles, tile, size); }
  __device__ const float *inAt(i64 tile, int size) const { return in + at(inTiles, tile, size); }
  __device__ const float *otherAt(i64 tile, int size) const { return other + at(otherTiles, tile, size); }
  __device__ const float *member() const { return params + (i64)blockIdx.y * PARAMS; }

  __device__ static i64 at(i64 perMember, i64 tile, int size) {
    return (blockIdx.y * perMember + tile) * size * LANES + threadIdx.x % LANES;
  }
};

// Item is one of n items of a tile. Each warp of the grid takes one.
struct Item {
  unsigned tile;
  int index;

  __device__ Item(unsigned n, unsigned block = blockIdx.x) {
    unsigned warp = block * (THREADS / LANES) + threadIdx.x / LANES;
    tile = warp / n, index = warp % n;
  }
};

// Norm is one channel of a normalisation, whose means and scales lie in pairs in the table.
template <bool NORMED> struct Norm {
  float mean, scale, gamma, beta;

  __device__ Norm(const Args &a, int c)
      : mean(a.table[2 * c]), scale(a.table[2 * c + 1]), gamma(NORMED ? a.member()[a.gamma + c] : 1), beta(NORMED ? a.member()[a.beta + c] : 0) {}
  __device__ float operator()(float x) const { return NORMED ? fmaf((x - mean) * scale, gamma, beta) : (x - mean) * scale; }
};

__device__ inline float notANumber() { return __uint_as_float(0x7fc00000); }

// larger and relu pass on NaN, which fmaxf would drop.
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }
__device__ inline float relu(float x) { return x < 0 ? 0 : x; }
__device__ inline float softplusTail(float x) { return log1pf(expf(-fabsf(x))); }

// The activations, by their names in the model file.
namespace act {
__device__ inline float identity(float x) { return x; }
using ::relu;
__device__ inline float leaky_relu(float x) { return x < 0 ? 0.01f * x : x; }
__device__ inline float elu(float x) { return x < 0 ? expm1f(x) : x; }
__device__ inline float gelu(float x) { return 0.5f * x * erfcf(-0.70710678f * x); }
__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }
__device__ inline float silu(float x) { return x * sigmoid(x); }
__device__ inline float softplus(float x) { return relu(x) + softplusTail(x); }
__device__ inline float tanh(float x) { return tanhf(x); }
__device__ inline float sin(float x) { return sinf(x); }
__device__ inline float step(float x) { return x > 0 ? 1 : x == x ? 0 : x; }
}  // namespace act
