// The losses, by their names in the model file. Each sums the terms of one
// sample, from its outputs z and labels y. A classifier has its classes along C.
namespace loss {
template <class S, class F> __device__ inline double pointwise(const float *z, const float *y, F f) {
  double sum = 0;
  for (i64 i = 0; i < S::IN; i++) sum += f(z[i * LANES], y[i * LANES]);
  return sum;
}

template <class S, class F> __device__ inline double positionwise(const float *z, const float *y, F f) {
  double sum = 0;
  for (i64 i = 0; i < S::IN / S::C; i++) sum += f(z + i * LANES, y + i * LANES, (i64)(S::IN / S::C) * LANES);
  return sum;
}

template <class S> __device__ inline double mse(const float *z, const float *y, float) {
  return pointwise<S>(z, y, [](float z, float y) { return (z - y) * (z - y); });
}

template <class S> __device__ inline double mae(const float *z, const float *y, float) {
  return pointwise<S>(z, y, [](float z, float y) { return fabsf(z - y); });
}

template <class S> __device__ inline double huber(const float *z, const float *y, float delta) {
  return pointwise<S>(z, y, [=](float z, float y) {
    const float gap = fabsf(z - y), inner = fminf(gap, delta);
    return inner * (gap - inner / 2);
  });
}

template <class S> __device__ inline double binary_cross_entropy(const float *z, const float *y, float) {
  return pointwise<S>(z, y, [](float z, float y) { return relu(z) - z * y + softplusTail(z); });
}

template <class S> __device__ inline double cross_entropy(const float *z, const float *y, float) {
  return positionwise<S>(z, y, [](const float *z, const float *y, i64 stride) {
    const SumExp all(z, S::C, stride);
    return all.most - z[(int)*y * stride] + logf(all.sum);
  });
}

template <class S> __device__ inline double soft_cross_entropy(const float *z, const float *y, float) {
  return positionwise<S>(z, y, [](const float *z, const float *y, i64 stride) {
    const SumExp all(z, S::C, stride);
    double sum = 0;
    for (int c = 0; c < S::C; c++) sum += y[c * stride] * (all.most - z[c * stride] + logf(all.sum));
    return sum;
  });
}

template <class S> __device__ inline double error_rate(const float *z, const float *y, float) {
  return positionwise<S>(z, y, [](const float *z, const float *y, i64 stride) {
    int best = 0;
    for (int c = 0; c < S::C; c++) {
      if (z[c * stride] != z[c * stride]) return notANumber();
      if (z[c * stride] > z[best * stride]) best = c;
    }
    return best == (int)*y ? 0.0f : 1.0f;
  });
}
}  // namespace loss

// sampleLosses stores a double for each member and sample.
template <class S> __device__ inline void sampleLosses(const Args &a) {
  const i64 tile = Item(1).tile;
  if (tile >= a.tiles) return;
  ((double *)a.out)[Args::at(a.tiles, tile, 1)] = S::loss(a.inAt(tile, S::IN), a.otherAt(tile, S::LABELS), a.table[0]);
}

// blockSum adds one value from each thread, in a fixed order.
__device__ inline double blockSum(double value) {
  __shared__ double sums[THREADS];
  __syncthreads();
  sums[threadIdx.x] = value;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  __syncthreads();
  return sums[0];
}

// norms stores Σ|θ| and Σθ² of each of PARTS parts of each member.
template <class S> __device__ inline void norms(const Args &a) {
  double l1 = 0, l2 = 0;
  for (i64 i = blockIdx.x * THREADS + threadIdx.x; i < PARAMS; i += S::PARTS * THREADS) {
    const double value = a.member()[i];
    l1 += fabs(value), l2 += value * value;
  }
  l1 = blockSum(l1), l2 = blockSum(l2);
  double *out = (double *)a.out + 2 * (blockIdx.y * S::PARTS + blockIdx.x);
  if (threadIdx.x == 0) out[0] = l1, out[1] = l2;
}

// reduce adds sample i's loss to partial sum i mod THREADS, which table keeps
// from one chunk of samples to the next, so chunks change no bit. It stores each
// member's total so far, and its two norms.
template <class S> __device__ inline void reduce(const Args &a) {
  const double *losses = (const double *)a.in + blockIdx.y * a.tiles * LANES;
  const double *parts = (const double *)a.other + 2 * blockIdx.y * S::PARTS;
  double *partial = (double *)a.table + blockIdx.y * THREADS + threadIdx.x;
  double sum = a.first > 0 ? *partial : 0;
  for (i64 i = (threadIdx.x + THREADS - a.first % THREADS) % THREADS; i < a.samples; i += THREADS) sum += losses[i];
  *partial = sum;
  sum = blockSum(sum);
  if (threadIdx.x < 2) {
    double norm = 0, *out = (double *)a.out + 3 * blockIdx.y;
    for (int i = 0; i < S::PARTS; i++) norm += parts[2 * i + threadIdx.x];
    out[1 + threadIdx.x] = norm;
    if (threadIdx.x == 0) out[0] = sum;
  }
}
