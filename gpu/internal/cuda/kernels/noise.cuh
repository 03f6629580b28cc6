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

// gaussian makes members first, first+1, … of a population. in holds its mean,
// sigma, lower and upper bounds; weight is its seed, and bias its flags.
template <class S> __device__ inline void gaussian(const Args &a) {
  const bool mirrored = a.bias & S::MIRRORED, bounded = a.bias & S::BOUNDED;
  const unsigned counter = blockIdx.x * THREADS + threadIdx.x, member = a.first + blockIdx.y;
  unsigned x = counter, y = mirrored ? member / 2 : member;
  threefry(a.weight, x, y);
  const float length = sqrtf(hostLog((float)(int)(x >> 1 | 1) * 4.656612873e-10f) * -2);
  const float radius = (int)y < 0 ? -length : length;
  const float angle = (float)(int)(y << 1) * 7.314590396e-10f, square = angle * angle;  // π/2³²
  const float noise[2] = {
      radius * poly(square, 1.0f, -0.5f, 0.04166664f, -0.0013888404f, 2.4761886e-05f, -2.6077106e-07f),
      radius * (angle * poly(square, 1.0f, -0.16666667f, 0.008333328f, -0.00019840494f, 2.750795e-06f, -2.3609182e-08f)),
  };
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const i64 i = counter / 16 * 32 + half * 16 + counter % 16;
    if (i >= PARAMS) return;
    float value = a.in[i] + (mirrored && member % 2 ? -1 : 1) * a.in[PARAMS + i] * noise[half];
    if (bounded && value < a.in[2 * PARAMS + i]) value = a.in[2 * PARAMS + i];
    if (bounded && value > a.in[3 * PARAMS + i]) value = a.in[3 * PARAMS + i];
    a.out[blockIdx.y * PARAMS + i] = value;
  }
}
