// The noise repeats the tuned CPU kernels operation for operation, because a
// strategy makes the same values again on the host. Nothing is fused unless it says so.

__device__ inline void threefry(u64 seed, unsigned &x, unsigned &y) {
  const unsigned key0 = (unsigned)seed, key1 = (unsigned)(seed >> 32), keys[3] = {key0, key1, key0 ^ key1 ^ 0x1bd11bda};
  const int rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
#pragma unroll
  for (int round = 0; round < 13; round++) {
    if (round % 4 == 0) x += keys[round / 4 % 3], y += keys[(round / 4 + 1) % 3] + round / 4;
    x += y;
    y = (y << rotations[round % 8] | y >> (32 - rotations[round % 8])) ^ x;
  }
}

__device__ inline float poly(float, float c) { return c; }
template <class... C> __device__ inline float poly(float x, float c, C... rest) { return fmaf(poly(x, rest...), x, c); }

__device__ inline float hostLog(float x) {
  const int exponent = (int)(__float_as_uint(x) - 0x3f3504f3) >> 23;
  const float f = __uint_as_float(__float_as_uint(x) - ((unsigned)exponent << 23)) - 1, s = f / (f + 2);
  return fmaf((float)exponent, 0.6931472f, s * poly(s * s, 2.0f, 0.66666675f, 0.39998877f, 0.28616884f, 0.21427658f, 0.24300931f));
}

// derive and uniform are those of internal/seed.
__device__ inline u64 derive(u64 seed, u64 n) {
  unsigned x = (unsigned)n, y = ~(unsigned)(n >> 32);
  threefry(seed, x, y);
  return (u64)y << 32 | x;
}

__device__ inline float uniform(u64 seed, unsigned stream, i64 index) {
  u64 x = seed + (((u64)stream << 32) + index + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return (float)(int)(x >> 40 | 1) * 5.9604644775390625e-08f;
}

// NormalPair is the two values of one counter. Their indices are 16 apart.
struct NormalPair {
  float radius, angle;

  __device__ NormalPair(u64 seed, unsigned stream, unsigned counter) {
    threefry(seed, counter, stream);
    const float length = sqrtf(hostLog((float)(int)(counter >> 1 | 1) * 4.656612873e-10f) * -2);
    radius = (int)stream < 0 ? -length : length;
    angle = (float)(int)(stream << 1) * 7.314590396e-10f;  // π/2³²
  }

  __device__ float operator[](int half) const {
    const float square = angle * angle;
    return half ? radius * (angle * poly(square, 1.0f, -0.16666667f, 0.008333328f, -0.00019840494f, 2.750795e-06f, -2.3609182e-08f))
                : radius * poly(square, 1.0f, -0.5f, 0.04166664f, -0.0013888404f, 2.4761886e-05f, -2.6077106e-07f);
  }
};

__device__ inline float normal(u64 seed, unsigned stream, i64 index) { return NormalPair(seed, stream, index / 32 * 16 + index % 16)[index / 16 % 2]; }

// Member is one of the members first, first+1, … of a population. in holds its mean, sigma, lower and upper bounds; weight is its seed, and bias its flags.
template <class S> struct Member {
  const Args &a;

  __device__ unsigned number() const { return a.first + blockIdx.y; }
  __device__ unsigned stream() const { return a.bias & S::MIRRORED ? number() / 2 : number(); }
  __device__ float sign() const { return a.bias & S::MIRRORED && number() % 2 ? -1 : 1; }

  __device__ void place(i64 i, float noise) const {
    float value = a.in[i] + sign() * a.in[PARAMS + i] * noise;
    if (a.bias & S::BOUNDED && value < a.in[2 * PARAMS + i]) value = a.in[2 * PARAMS + i];
    if (a.bias & S::BOUNDED && value > a.in[3 * PARAMS + i]) value = a.in[3 * PARAMS + i];
    a.out[blockIdx.y * PARAMS + i] = value;
  }
};

// Span is the two parameters of a thread's counter, among those from gamma to beta.
struct Span {
  const Args &a;

  __device__ unsigned counter() const { return a.gamma / 32 * 16 + blockIdx.x * THREADS + threadIdx.x; }
  __device__ i64 index(int half) const { return (i64)(counter() / 16) * 32 + half * 16 + counter() % 16; }
  __device__ bool holds(int half) const { return index(half) >= a.gamma && index(half) < a.beta; }
};

template <class S> __device__ inline void gaussian(const Args &a) {
  const Member<S> member{a};
  const Span span{a};
  const NormalPair noise(a.weight, member.stream(), span.counter());
#pragma unroll
  for (int half = 0; half < 2; half++) {
    if (span.holds(half)) member.place(span.index(half), noise[half]);
  }
}

// lowRank makes one matrix of the members, from its factors. It lies at gamma, and has tiles rows, samples columns and the rank beta.
template <class S> __device__ inline void lowRank(const Args &a) {
  const Member<S> member{a};
  const i64 i = (i64)blockIdx.x * THREADS + threadIdx.x, rows = a.tiles, columns = a.samples;
  if (i >= rows * columns) return;
  const u64 seed = derive(a.weight, a.gamma);
  const float scale = 1 / sqrt((double)a.beta);
  float noise = 0;
  for (i64 first = 0; first < a.beta * (rows + columns); first += rows + columns) {
    noise += scale * normal(seed, member.stream(), first + i / columns) * normal(seed, member.stream(), first + rows + i % columns);
  }
  member.place(a.gamma + i, noise);
}

// factors stores those of such a matrix in its place: the vectors a from inTiles on, scaled so that the
// products are what the member adds to the mean, and the vectors b from otherTiles on.
template <class S> __device__ inline void factors(const Args &a) {
  const Member<S> member{a};
  const i64 i = (i64)blockIdx.x * THREADS + threadIdx.x, rows = a.tiles, columns = a.samples;
  const i64 product = i / (rows + columns), k = i % (rows + columns);
  if (product >= a.beta) return;
  const float value = normal(derive(a.weight, a.gamma), member.stream(), i), scale = 1 / sqrt((double)a.beta);
  float *out = a.out + blockIdx.y * PARAMS;
  if (k < rows) {
    out[a.inTiles + product * rows + k] = value * (member.sign() * a.in[PARAMS + a.gamma] * scale);
  } else {
    out[a.otherTiles + product * columns + k - rows] = value;
  }
}

// sumNoise adds the noise of inTiles streams, from first on, to the sums in out, and its squares to the next PARAMS. in has two weights for each.
template <class S> __device__ inline void sumNoise(const Args &a) {
  const Span span{a};
  float sums[2] = {}, squares[2] = {};
#pragma unroll
  for (int half = 0; half < 2; half++) {
    if (a.first > 0 && span.holds(half)) sums[half] = a.out[span.index(half)], squares[half] = a.out[PARAMS + span.index(half)];
  }
#pragma unroll 4
  for (int i = 0; i < a.inTiles; i++) {
    const NormalPair noise(a.weight, a.first + i, span.counter());
#pragma unroll
    for (int half = 0; half < 2; half++) sums[half] += a.in[2 * i] * noise[half], squares[half] += a.in[2 * i + 1] * noise[half] * noise[half];
  }
#pragma unroll
  for (int half = 0; half < 2; half++) {
    if (span.holds(half)) a.out[span.index(half)] = sums[half], a.out[PARAMS + span.index(half)] = squares[half];
  }
}

// sumLowRank is sumNoise for a matrix, with no squares. It takes the second weight of each stream.
template <class S> __device__ inline void sumLowRank(const Args &a) {
  const i64 i = (i64)blockIdx.x * THREADS + threadIdx.x, rows = a.tiles, columns = a.samples;
  if (i >= rows * columns) return;
  const u64 seed = derive(a.weight, a.gamma);
  float sum = a.first > 0 ? a.out[a.gamma + i] : 0;
  for (int k = 0; k < a.inTiles; k++) {
    for (i64 first = 0; first < a.beta * (rows + columns); first += rows + columns) {
      sum = fmaf(a.in[2 * k + 1] * normal(seed, a.first + k, first + i / columns), normal(seed, a.first + k, first + rows + i % columns), sum);
    }
  }
  a.out[a.gamma + i] = sum;
}
