// elementwise sets each output to the activation of f(tile, channel, y, x).
template <class S, class F> __device__ inline void elementwise(const Args &a, F f) {
  const Item item(S::OUT);
  if (item.tile >= a.tiles) return;
  const int i = item.index;
  a.outAt(item.tile, S::OUT)[(i64)i * LANES] = S::act(f(item.tile, i / (S::OH * S::OW), i / S::OW % S::OH, i % S::OW));
}

// element returns the lane's input at a position.
template <class S> __device__ inline float element(const Args &a, i64 tile, int c, int y, int x) {
  return a.inAt(tile, S::IN)[(i64)((c * S::IH + y) * S::IW + x) * LANES];
}

template <class S> __device__ inline void pool(const Args &a) {
  elementwise<S>(a, [&](i64 tile, int c, int y, int x) {
    const int top = y * S::SY - S::PY, left = x * S::SX - S::PX;
    float result = S::AVERAGE ? 0 : __uint_as_float(0xff800000);
    for (int row = max(top, 0); row < min(top + S::KH, S::IH); row++) {
      for (int column = max(left, 0); column < min(left + S::KW, S::IW); column++) {
        const float value = element<S>(a, tile, c, row, column);
        result = S::AVERAGE ? result + value : larger(result, value);
      }
    }
    return S::AVERAGE ? result * (1.0f / (S::KH * S::KW)) : result;
  });
}

template <class S> __device__ inline void affine(const Args &a) {
  elementwise<S>(a, [&](i64 tile, int c, int y, int x) { return Norm<S::NORMED>(a, c)(element<S>(a, tile, c, y, x)); });
}

// add takes two values that may be cropped to different sizes.
template <class S> __device__ inline void add(const Args &a) {
  elementwise<S>(a, [&](i64 tile, int c, int y, int x) {
    return element<S>(a, tile, c, y, x) + a.otherAt(tile, S::OTHER)[(i64)((c * S::OTHER_H + y) * S::OTHER_W + x) * LANES];
  });
}

template <class S> __device__ inline void copy(const Args &a) {
  elementwise<S>(a, [&](i64 tile, int c, int y, int x) { return a.inAt(tile, S::IN)[(i64)((c * S::OH + y) * S::OW + x) * LANES]; });
}

// SumExp holds Σ exp(x − most) for n values, where most is the largest.
struct SumExp {
  float most, sum = 0;

  __device__ SumExp(const float *x, int n, i64 stride) : most(*x) {
    for (int i = 1; i < n; i++) most = larger(most, x[i * stride]);
    for (int i = 0; i < n; i++) sum += expf(x[i * stride] - most);
  }
};

template <class S> __device__ inline void softmax(const Args &a) {
  const Item item(S::OUT / S::WIDTH);
  if (item.tile >= a.tiles) return;
  const i64 row = (i64)item.index * S::WIDTH * LANES;
  const float *in = a.inAt(item.tile, S::IN) + row;
  float *out = a.outAt(item.tile, S::OUT) + row;
  const SumExp all(in, S::WIDTH, LANES);
  for (i64 i = 0; i < S::WIDTH; i++) out[i * LANES] = S::act(expf(in[i * LANES] - all.most) / all.sum);
}

// layerNorm takes the variance in a second pass, which a large mean cannot spoil.
template <class S> __device__ inline void layerNorm(const Args &a) {
  const Item item(S::OUT / S::WIDTH);
  if (item.tile >= a.tiles) return;
  const i64 row = (i64)item.index * S::WIDTH * LANES;
  const float *in = a.inAt(item.tile, S::IN) + row, *gamma = a.member() + a.gamma, *beta = a.member() + a.beta;
  float *out = a.outAt(item.tile, S::OUT) + row;
  double sum = 0, squares = 0;
  for (i64 i = 0; i < S::WIDTH; i++) sum += in[i * LANES];
  const float mean = sum / S::WIDTH;
  for (i64 i = 0; i < S::WIDTH; i++) squares += (in[i * LANES] - mean) * (in[i * LANES] - mean);
  const float scale = 1 / sqrtf((float)(squares / S::WIDTH) + a.table[0]);
  for (i64 i = 0; i < S::WIDTH; i++) out[i * LANES] = S::act(fmaf((in[i * LANES] - mean) * scale, gamma[i], beta[i]));
}

// load transposes 32 elements of 32 samples through shared memory, and widens
// them. Sample i is row other[i] of in, or row first + i if there is no such list.
// Spare lanes repeat the last sample.
template <class S> __device__ inline void load(const Args &a) {
  constexpr int PIECES = (S::OUT + LANES - 1) / LANES;
  __shared__ float square[LANES][LANES + 1];
  const i64 tile = blockIdx.x / PIECES;
  const int start = blockIdx.x % PIECES * LANES, lane = threadIdx.x % LANES;
  for (int r = threadIdx.x / LANES; r < LANES && start + lane < S::OUT; r += THREADS / LANES) {
    const i64 sample = min(tile * LANES + r, a.samples - 1);
    const i64 at = (a.other ? ((const i64 *)a.other)[sample] : a.first + sample) * S::OUT + start + lane;
    square[r][lane] = S::BYTES ? ((const unsigned char *)a.in)[at] : a.in[at];
  }
  __syncthreads();
  for (int i = threadIdx.x / LANES; i < LANES && start + i < S::OUT; i += THREADS / LANES) {
    a.outAt(tile, S::OUT)[(i64)(start + i) * LANES] = S::act((square[lane][i] - a.table[0]) * a.table[1]);
  }
}
