// Axis lists the inputs that N neighbouring windows read along one axis: tap k
// of window i is entry i × STEP + k. Windows that overlap share their entries, as
// the compiler does not merge loads that a test for padding guards.
template <int N, int TAPS, int STRIDE, int DILATION> struct Axis {
  static constexpr bool OVERLAP = DILATION == 1 && STRIDE < TAPS;
  static constexpr int STEP = OVERLAP ? STRIDE : TAPS, SIZE = (N - 1) * STEP + TAPS;

  __device__ static int offset(int entry) { return OVERLAP ? entry : entry / TAPS * STRIDE + entry % TAPS * DILATION; }
};

// Norm is one channel of a normalisation, whose means and scales lie in pairs in the table.
struct Norm {
  float mean, scale, gamma, beta;

  __device__ Norm(const Args &a, int c) : mean(a.table[2 * c]), scale(a.table[2 * c + 1]), gamma(a.member()[a.gamma + c]), beta(a.member()[a.beta + c]) {}
  __device__ float operator()(float x) const { return fmaf((x - mean) * scale, gamma, beta); }
};

// conv is every convolution and dense layer. A thread holds CB channels of
// TY × TX positions of TS tiles in registers. The positions are a pooling window,
// or else neighbours along x. A block's warps share one block of channels, whose
// weights pass through shared memory SPAN taps at a time. If it RESUMES, the sums start from other.
// Unless PART is zero, each run of so many taps has sums of its own, which are added in order.
template <class S> __device__ inline void conv(const Args &a) {
  constexpr int AREA = S::KH * S::KW, K = S::IC * AREA, P = S::TY * S::TX;
  constexpr int BLOCKS = (S::OC + S::CB - 1) / S::CB, COLUMNS = S::POOLED ? S::OW : (S::OW + S::TX - 1) / S::TX;
  using Y = Axis<S::TY, S::UNIT == 1 ? 1 : S::KH, S::SY, S::DY>;
  using X = Axis<S::TX, S::UNIT == 1 ? 1 : S::KW, S::SX, S::DX>;
  // Rows are padded so that the transposing stores below spread over the banks.
  __shared__ __align__(16) float weights[S::SPAN][S::CB % 8 ? S::CB : S::CB + 4];

  // Neighbouring blocks read the same inputs, which the cache then holds.
  const int group = blockIdx.x / BLOCKS % S::GROUPS, firstChannel = blockIdx.x % BLOCKS * S::CB;
  const int channel = group * S::OC + firstChannel, channels = min(S::CB, S::OC - firstChannel);
  const Item item(S::OH * COLUMNS, blockIdx.x / (BLOCKS * S::GROUPS));
  const i64 tile = (i64)item.tile * S::TS;
  const int y = item.index / COLUMNS, x = item.index % COLUMNS * (S::POOLED ? 1 : S::TX);
  const int top = y * S::POOL_SY * S::SY - S::PY, left = x * S::POOL_SX * S::SX - S::PX;

  const float *in[S::TS];
#pragma unroll
  for (int t = 0; t < S::TS; t++) {
    // Warps past the end repeat the last tile, since they must reach the barriers.
    in[t] = a.inAt(min(tile + t, a.tiles - 1), S::IN) + (i64)(group * S::IC * S::IN_C + top * S::IN_Y + left * S::IN_X) * LANES;
  }
  const float *space = S::COMPUTED ? a.hoisted() : a.member(), *w = space + a.weight + (i64)channel * K;

  float sum[S::CB][S::TS * P], earlier[S::CB][S::TS * P];
#pragma unroll
  for (int c = 0; c < S::CB; c++) {
    const float bias = S::BIASED && c < channels ? space[a.bias + channel + c] : 0;
#pragma unroll
    for (int p = 0; p < S::TS * P; p++) {
      sum[c][p] = bias, earlier[c][p] = -0.0f;
      if (S::RESUMES && c < channels && x + p % P < S::OW) {
        sum[c][p] = a.otherAt(min(tile + p / P, a.tiles - 1), S::OUT)[(i64)((channel + c) * S::OUT_C + (x + p % P) * S::OUT_X) * LANES];
      }
    }
  }

#pragma unroll 1
  for (int first = 0; first < K; first += S::SPAN) {
    const int span = K % S::SPAN ? min(S::SPAN, K - first) : S::SPAN;
    if (S::PART && first > 0 && first % (S::PART ? S::PART : 1) == 0) {
#pragma unroll
      for (int i = 0; i < S::CB * S::TS; i++) earlier[i / S::TS][i % S::TS] += sum[i / S::TS][i % S::TS], sum[i / S::TS][i % S::TS] = 0;
    }
    if (first > 0) __syncthreads();
    for (int i = threadIdx.x; i < S::CB * S::SPAN; i += THREADS) {
      const int c = i / S::SPAN, k = i % S::SPAN;
      weights[k][c] = c < channels && k < span ? w[(i64)c * K + first + k] : 0;
    }
    __syncthreads();

    // UNIT is a whole window, where that is small enough to unroll, or one tap.
#pragma unroll(S::UNIT == 1 ? 8 : 1)
    for (int unit = 0; unit < span / S::UNIT; unit++) {
      const int index = first / S::UNIT + unit;
      const i64 plane = (i64)(S::UNIT == 1 ? index / AREA : index) * S::IN_C * LANES;
      const int tap = S::UNIT == 1 ? index % AREA : 0;
      float patch[S::TS][Y::SIZE][X::SIZE];
#pragma unroll
      for (int i = 0; i < S::TS * Y::SIZE * X::SIZE; i++) {
        const int t = i / (Y::SIZE * X::SIZE), row = i / X::SIZE % Y::SIZE, column = i % X::SIZE;
        const int dy = Y::offset(row) + tap / S::KW * S::DY, dx = X::offset(column) + tap % S::KW * S::DX;
        const bool inside = (!S::CHECK_Y || (unsigned)(top + dy) < S::IH) && (!S::CHECK_X || (unsigned)(left + dx) < S::IW);
        patch[t][row][column] = inside ? __ldg(in[t] + plane + (i64)(dy * S::IN_Y + dx * S::IN_X) * LANES) : 0;
      }
#pragma unroll
      for (int j = 0; j < S::UNIT; j++) {
#pragma unroll
        for (int p = 0; p < S::TS * P; p++) {
          const float value = patch[p / P][p % P / S::TX * Y::STEP + j / S::KW][p % S::TX * X::STEP + j % S::KW];
#pragma unroll
          for (int c = 0; c < S::CB; c++) sum[c][p] = fmaf(weights[unit * S::UNIT + j][c], value, sum[c][p]);
        }
      }
    }
  }

#pragma unroll
  for (int c = 0; c < S::CB; c++) {
#pragma unroll
    for (int t = 0; t < (S::PART ? S::TS : 0); t++) sum[c][t] = earlier[c][t] + sum[c][t];
    // A negative gamma reverses the order of the sums, so the norm goes before the pool.
    if (S::NORMED && c < channels) {
      const Norm norm(a, channel + c);
#pragma unroll
      for (int p = 0; p < S::TS * P; p++) sum[c][p] = norm(sum[c][p]);
    }
#pragma unroll
    for (int t = 0; t < S::TS; t++) {
      if (c >= channels || tile + t >= a.tiles) continue;
      const i64 at = (i64)((channel + c) * S::OUT_C + y * S::OUT_Y + x * S::OUT_X) * LANES;
      float *out = a.outAt(tile + t, S::OUT) + at;
      float most = sum[c][t * P];
#pragma unroll
      for (int p = 0; p < P; p++) {
        most = fn::Max(most, sum[c][t * P + p]);
        if (!S::POOLED && x + p < S::OW) out[(i64)p * S::OUT_X * LANES] = S::act(sum[c][t * P + p]);
      }
      if (S::POOLED) *out = S::act(most);
    }
  }
}

// narrow gives the bits of conv for a dense layer whose sums are in parts, when there is too little work to fill the
// card. A block takes CB channels of one tile, and each of its warps one part.
template <class S> __device__ inline void narrow(const Args &a) {
  constexpr int BLOCKS = (S::OC + S::CB - 1) / S::CB, WARPS = THREADS / LANES;
  __shared__ float parts[WARPS][S::CB][LANES];
  const int warp = threadIdx.x / LANES, lane = threadIdx.x % LANES, channel = blockIdx.x % BLOCKS * S::CB;
  const i64 tile = blockIdx.x / BLOCKS;
  const float *space = S::COMPUTED ? a.hoisted() : a.member(), *in = a.inAt(tile, S::IN), *w[S::CB];
  float sum[S::CB];
#pragma unroll
  for (int i = 0; i < S::CB; i++) {
    const i64 c = min(channel + i, S::OC - 1);
    w[i] = space + a.weight + c * S::IN;
    sum[i] = warp > 0 ? 0 : S::RESUMES ? a.otherAt(tile, S::OUT)[c * LANES] : S::BIASED ? space[a.bias + c] : 0;
  }
#pragma unroll 8
  for (int k = warp * S::PART; k < min((warp + 1) * S::PART, S::IN); k++) {
    const float value = __ldg(in + (i64)k * LANES);
#pragma unroll
    for (int i = 0; i < S::CB; i++) sum[i] = fmaf(__ldg(w[i] + k), value, sum[i]);
  }
#pragma unroll
  for (int i = 0; i < S::CB; i++) parts[warp][i][lane] = sum[i];
  __syncthreads();
  for (int i = warp; i < S::CB && channel + i < S::OC; i += WARPS) {
    float total = parts[0][i][lane];
    for (int part = 1; part < WARPS; part++) total += parts[part][i][lane];
    a.outAt(tile, S::OUT)[(i64)(channel + i) * LANES] = S::act(S::NORMED ? Norm(a, channel + i)(total) : total);
  }
}
