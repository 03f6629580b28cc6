// An episode, or a scan, runs on one thread from its start to its end, or else in a Team.
// Its values are arrays in registers if they are few,
// and else lie in the arena, a lane apart. These templates take that STRIDE, and UNROLL, from their S.

// Episode is what a thread knows of its own. The arguments are: in, the rows of data; other, a list of them, or else bias,
// the first; weight, the address of the members' seeds; first, the number of the first episode.
struct Episode {
  i64 index, number;
  u64 seed;
  const float *row;

  __device__ Episode(const Args &a, i64 width, i64 index) : index(index), number(a.first + index) {
    seed = ((const u64 *)a.weight)[blockIdx.y];
    row = a.in + (a.other ? ((const i64 *)a.other)[min(index, a.samples - 1)] : a.bias + index) * width;
  }

  // Each element has a seed of its own, under which the stream is the step's number, as on the host.
  template <bool NORMAL> __device__ float draw(u64 site, unsigned stream) const {
    const u64 key = derive(seed, site);
    return NORMAL ? normal(key, stream, number) : uniform(key, stream, number);
  }
};

// These round down, as in Python. The divisor is positive.
__device__ inline i64 quotient(i64 a, i64 b) { return (a < 0 ? a - b + 1 : a) / b; }
__device__ inline i64 modulo(i64 a, i64 b) { return a - quotient(a, b) * b; }

// share copies N of a member's numbers to shared memory. Every thread of the block must call it.
template <int N> __device__ inline void share(float *to, const float *from) {
  for (int i = threadIdx.x; i < N; i += THREADS) to[i] = from[i];
  __syncthreads();
}

// convOne is conv for one sample.
template <class S, class Weights>
__device__ __forceinline__ void convOne(float *out, const float *in, const float *other, Weights w, Weights bias, Weights gamma, Weights beta, const float *statistics) {
  constexpr int K = S::IC * S::KH * S::KW;
#pragma unroll S::UNROLL
  for (int i = 0; i < S::OUT; i++) {
    const int c = i / (S::OH * S::OW), y = i / S::OW % S::OH, x = i % S::OW, at = (c * S::OUT_C + y * S::OUT_Y + x * S::OUT_X) * S::STRIDE;
    float most;
#pragma unroll S::UNROLL
    for (int p = 0; p < S::POOL_H * S::POOL_W; p++) {
      const int top = (y * S::POOL_SY + p / S::POOL_W) * S::SY - S::PY, left = (x * S::POOL_SX + p % S::POOL_W) * S::SX - S::PX;
      float sum = S::RESUMES ? other[at] : S::BIASED ? bias[c] : 0;
#pragma unroll(S::UNROLL > 8 ? S::UNROLL : 8)
      for (int k = 0; k < K; k++) {
        const int plane = c / S::OC * S::IC + k / (S::KH * S::KW), row = top + k / S::KW % S::KH * S::DY, column = left + k % S::KW * S::DX;
        const bool inside = (unsigned)row < S::IH && (unsigned)column < S::IW;
        sum = fmaf(w[c * K + k], inside ? in[(plane * S::IN_C + row * S::IN_Y + column * S::IN_X) * S::STRIDE] : 0, sum);
      }
      if (S::NORMED) sum = fmaf((sum - statistics[2 * c]) * statistics[2 * c + 1], gamma[c], beta[c]);
      most = p ? fn::Max(most, sum) : sum;
    }
    out[at] = S::act(most);
  }
}

// lookUpOne is lookUp for one sample.
template <class S, class Weights> __device__ __forceinline__ void lookUpOne(float *out, const float *in, Weights table) {
  constexpr int WIDTH = S::OUT / S::IN;
#pragma unroll S::UNROLL
  for (int i = 0; i < S::OUT; i++) {
    const float token = in[i / WIDTH * S::STRIDE];
    const bool known = token >= 0 && token < S::ROWS && (float)(int)token == token;
    out[i * S::STRIDE] = known ? table[((i64)token * WIDTH + i % WIDTH) * (S::OWN ? S::STRIDE : 1)] : __uint_as_float(0x7fc00000);
  }
}

// diagonalOne is diagonal for one sample.
template <class S, class Weights> __device__ inline void diagonalOne(float *out, const float *in, Weights V, const float *selections) {
  constexpr int INPUTS = S::IN / (S::OUT / S::WIDTH), LENGTH = S::WIDTH > INPUTS ? INPUTS : S::WIDTH;
  const Selection<S::COUNT> &selection = ((const Selection<S::COUNT> *)selections)[blockIdx.y];
  for (int i = 0; i < S::OUT; i++) {
    const int x = i % S::WIDTH;
    float sum = 0;
    for (int n = 0; n < selection.before[S::COUNT]; n++) {
      const int d = selection.number[n], j = S::WIDTH > INPUTS ? (x - d + S::COUNT) % S::COUNT : x;
      const int input = i / S::WIDTH * INPUTS + (S::WIDTH > INPUTS ? j : (d + j) % S::COUNT);
      if (j < LENGTH) sum = fmaf(selection.weight[n] * V[d * LENGTH + j], in[input * S::STRIDE], sum);
    }
    out[i * S::STRIDE] = S::act(sum);
  }
}

// Team is a lane's place in a warp that runs EPISODES together. Each of those has a ROW of shared memory.
template <int EPISODES, int ROW> struct Team {
  float *rows, *own;
  i64 first;  // of the warp's episodes

  __device__ Team() : first(((i64)blockIdx.x * THREADS + threadIdx.x) / LANES * EPISODES) {
    __shared__ __align__(16) float all[THREADS / LANES * EPISODES * ROW];
    rows = all + threadIdx.x / LANES * EPISODES * ROW, own = rows + threadIdx.x % EPISODES * ROW;
  }
  __device__ i64 episode() const { return first + threadIdx.x % EPISODES; }

  // leads reports whether this is the first of the lanes that have its episode.
  __device__ bool leads() const { return threadIdx.x % LANES < EPISODES; }
};

// Units is a lane's part of a dense layer: the units lane, lane + 32 and so on. Each sum takes its taps in order, as convOne does.
template <class S> struct Units {
  static constexpr int N = (S::OUT + LANES - 1) / LANES, AT_ONCE = S::EPISODES < 4 ? S::EPISODES : N > 2 ? 2 : 4;
  float weights[N][S::IN], biases[N];

  __device__ __forceinline__ Units(const float *w, const float *bias) {
#pragma unroll
    for (int n = 0; n < N; n++) {
      const int unit = min((int)(threadIdx.x % LANES) + n * LANES, S::OUT - 1);
      biases[n] = S::BIASED ? bias[unit] : 0;
#pragma unroll
      for (int k = 0; k < S::IN; k++) weights[n][k] = w[unit * S::IN + k];
    }
  }

  // All lanes read the same four inputs at a time.
  __device__ __forceinline__ void operator()(float *out, const float *in) const {
#pragma unroll 1
    for (int first = 0; first < S::EPISODES; first += AT_ONCE) {
      float sums[AT_ONCE][N];
#pragma unroll
      for (int i = 0; i < AT_ONCE * N; i++) sums[i / N][i % N] = biases[i % N];
#pragma unroll
      for (int k = 0; k < S::IN; k += 4) {
#pragma unroll
        for (int e = 0; e < AT_ONCE; e++) {
          const float4 four = *(const float4 *)(in + (first + e) * S::ROW + k);
          const float taps[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
          for (int i = 0; i < 4 * N; i++) {
            if (k + i / N < S::IN) sums[e][i % N] = fmaf(weights[i % N][k + i / N], taps[i / N], sums[e][i % N]);
          }
        }
      }
#pragma unroll
      for (int i = 0; i < AT_ONCE * N; i++) {
        const int unit = threadIdx.x % LANES + i % N * LANES;
        const float value = S::act(sums[i / N][i % N]);
        if (unit < S::OUT) out[(first + i / N) * S::ROW + unit] = value;
      }
    }
  }
};
