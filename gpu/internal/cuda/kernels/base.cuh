// A value is [member][tile][element][lane]: a warp runs along the 32 samples of a
// tile, so every load coalesces, and all offsets within a tile are constants.
// A kernel is a loop of the plan, or a template over a struct S of its sizes. blockIdx.y is the member.

typedef long long i64;
typedef unsigned long long u64;

constexpr int LANES = 32;

// Args is what every kernel is launched with; see the Go type of that name.
struct Args {
  float *out;
  const float *in, *other, *params, *table, *constants;
  float *scratch;
  const volatile unsigned *stop;
  i64 weight, bias, gamma, beta, tiles, inTiles, otherTiles, samples, first;

  // The thread's lane of a tile of each value, given the value's elements.
  __device__ float *outAt(i64 tile, int size) const { return out + at(tiles, tile, size); }
  __device__ const float *inAt(i64 tile, int size) const { return in + at(inTiles, tile, size); }
  __device__ const float *otherAt(i64 tile, int size) const { return other + at(otherTiles, tile, size); }
  __device__ const float *member() const { return params + (i64)blockIdx.y * PARAMS; }
  __device__ float *hoisted() const { return scratch + (i64)blockIdx.y * HOISTED; }

  // A loop finds its values from offsets in the table. out is the start of the members' own, and in that of the shared ones.
  __device__ i64 word(int i) const { return __float_as_uint(table[i]); }
  __device__ float *ownValue(i64 offset, i64 tile, int size) const { return outAt(tile, size) + offset * gridDim.y * tiles * LANES; }
  __device__ float *sharedValue(i64 offset, i64 tile, int size) const { return (float *)in + offset * tiles * LANES + at(0, tile, size); }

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
