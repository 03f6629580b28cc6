// Selection is the diagonals, of COUNT, to which a member gives any weight, in ascending order.
template <int COUNT> struct Selection {
  int before[COUNT + 1];  // how many of them have a lower number
  int number[COUNT];
  float weight[COUNT];
};

// ordered numbers the doubles from −∞ to ∞, with zero at zero.
__device__ inline double ordered(i64 n) { return n < 0 ? -__longlong_as_double(-n) : __longlong_as_double(n); }

// selectDiagonals projects a member's scores onto the weights from 0 to 1 whose sum is
// KEPT, in one block. The weights are clamp(score − t, 0, 1). Bisection over the
// doubles themselves finds t to its last bit in 64 rounds, with no sort.
template <class S> __device__ inline void selectDiagonals(const Args &a) {
  constexpr int EACH = (S::COUNT + THREADS - 1) / THREADS;
  constexpr i64 INFINITE = 0x7ff0000000000000;
  const int first = min((int)threadIdx.x * EACH, S::COUNT), end = min(first + EACH, S::COUNT);
  const float *alpha = a.member() + a.bias;
  const double sharpness = 1.0 / a.table[0];
  const auto weight = [=](int d, double t) {
    const double excess = alpha[d] * sharpness - t;
    return excess < 0 ? 0 : excess > 1 ? 1 : excess;
  };

  i64 low = -INFINITE, high = INFINITE;
  while (low + 1 < high) {
    const i64 middle = (low & high) + ((low ^ high) >> 1);
    double sum = 0;
    for (int d = first; d < end; d++) sum += weight(d, ordered(middle));
    (blockSum(sum) >= S::KEPT ? low : high) = middle;
  }
  // A score that is not finite makes every weight NaN.
  double spoilt = 0;
  for (int d = first; d < end; d++) spoilt += alpha[d] - alpha[d];
  const double t = ordered(low) + blockSum(spoilt);

  __shared__ int counts[THREADS];
  int n = 0;
  for (int d = first; d < end; d++) n += weight(d, t) != 0;
  counts[threadIdx.x] = n, n = 0;
  __syncthreads();
  for (int i = 0; i < (int)threadIdx.x; i++) n += counts[i];
  Selection<S::COUNT> &selection = ((Selection<S::COUNT> *)a.out)[blockIdx.y];
  for (int d = first; d < end; d++) {
    selection.before[d] = n;
    if (const double w = weight(d, t); w != 0) selection.number[n] = d, selection.weight[n++] = w;
  }
  if (threadIdx.x == THREADS - 1) selection.before[S::COUNT] = n;
}

// diagonal gives a thread TX neighbouring outputs of TY rows. Entry j of diagonal d
// joins index j of the shorter side to index (d + j) mod COUNT of the longer.
template <class S> __device__ inline void diagonal(const Args &a) {
  constexpr int ROWS = S::OUT / S::WIDTH, INPUTS = S::IN / ROWS, COLUMNS = (S::WIDTH + S::TX - 1) / S::TX;
  constexpr bool TALL = S::WIDTH > INPUTS;
  constexpr int LENGTH = TALL ? INPUTS : S::WIDTH;
  const Item item((ROWS + S::TY - 1) / S::TY * COLUMNS);
  if (item.tile >= a.tiles) return;
  const int top = item.index / COLUMNS * S::TY, left = item.index % COLUMNS * S::TX;
  const Selection<S::COUNT> &selection = ((const Selection<S::COUNT> *)a.other)[blockIdx.y];
  const float *V = a.member() + a.weight, *in[S::TY];
#pragma unroll
  for (int y = 0; y < S::TY; y++) in[y] = a.inAt(item.tile, S::IN) + (i64)min(top + y, ROWS - 1) * INPUTS * LANES;

  float sum[S::TY][S::TX] = {};
  // A tall matrix has few diagonals that reach these outputs: a run of them that has wrapped, and one that has not.
#pragma unroll 1
  for (int turn = TALL ? S::COUNT : 0; turn >= 0; turn -= S::COUNT) {
    const int first = TALL ? selection.before[min(max(turn + left - LENGTH + 1, 0), S::COUNT)] : 0;
    const int end = selection.before[TALL ? min(turn + left + S::TX, S::COUNT) : S::COUNT];
#pragma unroll 1
    for (int n = first; n < end; n++) {
      const int d = selection.number[n];
      const float weight = selection.weight[n];
#pragma unroll
      for (int x = 0; x < S::TX; x++) {
        const int j = TALL ? turn + left + x - d : left + x;
        if ((unsigned)j >= LENGTH) continue;
        const i64 input = TALL ? j : d + j < S::COUNT ? d + j : d + j - S::COUNT;
        const float w = weight * V[d * LENGTH + j];
#pragma unroll
        for (int y = 0; y < S::TY; y++) sum[y][x] = fmaf(w, __ldg(in[y] + input * LANES), sum[y][x]);
      }
    }
  }

  float *out = a.outAt(item.tile, S::OUT) + (i64)(top * S::WIDTH + left) * LANES;
#pragma unroll
  for (int i = 0; i < S::TY * S::TX; i++) {
    const int y = i / S::TX, x = i % S::TX;
    if (top + y < ROWS && left + x < S::WIDTH) out[(i64)(y * S::WIDTH + x) * LANES] = S::act(sum[y][x]);
  }
}
