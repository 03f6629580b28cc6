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

// norms stores Σ|θ| and Σθ² of each of PARTS parts of each member, of which it reads so many values as samples says.
template <class S> __device__ inline void norms(const Args &a) {
  double l1 = 0, l2 = 0;
  for (i64 i = blockIdx.x * THREADS + threadIdx.x; i < a.samples; i += S::PARTS * THREADS) {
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

// observe adds each element of sample i to its partial sum i mod LANES, which out keeps from one chunk of samples to the next.
template <class S> __device__ inline void observe(const Args &a) {
  const i64 element = Item(1).tile, lane = threadIdx.x % LANES;
  if (element >= S::IN) return;
  double *partial = (double *)a.out + ((i64)blockIdx.y * S::IN + element) * LANES + lane;
  double sum = a.first > 0 ? *partial : 0;
  for (i64 tile = 0; tile * LANES + lane < a.samples; tile++) sum += a.inAt(tile, S::IN)[element * LANES];
  *partial = sum;
}

// settle turns those partial sums into averages, among the hoisted numbers from weight on.
template <class S> __device__ inline void settle(const Args &a) {
  const i64 element = blockIdx.x * THREADS + threadIdx.x;
  if (element >= S::IN) return;
  double sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += ((const double *)a.in)[((i64)blockIdx.y * S::IN + element) * LANES + lane];
  a.hoisted()[a.weight + element] = sum / a.samples;
}
