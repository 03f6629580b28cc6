// Node perturbation, as internal/engine/probe defines it. A row is one number for each of ROW samples, and the rows
// are in other. A member is a pass: first is the number of member 0's, counted over all turns. Gamma holds a float's bits.

constexpr i64 ROW = 256;

__device__ inline float *rowsOf(const Args &a) { return (float *)a.other; }
__device__ inline float factorOf(const Args &a) { return __uint_as_float(a.gamma); }
__device__ inline i64 threadOf() { return (i64)blockIdx.x * THREADS + threadIdx.x; }

// unitOf returns the unit that the block's pass moves.
template <class S> __device__ inline i64 unitOf(const Args &a) { return (a.first + blockIdx.y) % S::UNITS * S::STRIDE % S::UNITS; }

// zero clears weight floats at out.
template <class S> __device__ inline void zero(const Args &a) {
  if (threadOf() < a.weight) a.out[threadOf()] = 0;
}

// signs gives each sample its step, of the size gamma, and the reciprocal. weight is the seed.
template <class S> __device__ inline void signs(const Args &a) {
  const float step = uniform(a.weight, S::SITE, threadOf()) < 0.5f ? -factorOf(a) : factorOf(a);
  rowsOf(a)[S::STEP * ROW + threadOf()] = step, rowsOf(a)[S::INVERSE * ROW + threadOf()] = 1 / step;
}

// give fills a port of each pass from the rows. That of the moved outputs gets a step in its unit, and that of the changes is the unit's row.
template <class S> __device__ inline void give(const Args &a) {
  const Item item(S::SIZE);
  if (item.tile >= a.tiles) return;
  const i64 sample = item.tile * LANES + threadIdx.x % LANES, unit = unitOf<S>(a);
  float value = rowsOf(a)[(S::FIRST + (S::PICKS ? unit : item.index)) * ROW + sample];
  if (S::MOVES && item.index == unit) value += rowsOf(a)[S::STEP * ROW + sample];
  a.outAt(item.tile, S::SIZE)[(i64)item.index * LANES] = value;
}

// keep copies a port to the rows.
template <class S> __device__ inline void keep(const Args &a) {
  const Item item(S::SIZE);
  if (item.tile >= a.tiles) return;
  rowsOf(a)[(S::FIRST + item.index) * ROW + item.tile * LANES + threadIdx.x % LANES] = a.inAt(item.tile, S::SIZE)[(i64)item.index * LANES];
}

// shiftOf returns how far the pass moves a parameter of that value. beta is the number of member 0's pass in this turn, weight the seed, and gamma the step.
template <class S> __device__ inline float shiftOf(const Args &a, float x) {
  const float step = factorOf(a) * fn::Max(0.1f, fabsf(x));
  return x + (derive(a.weight, (u64)S::SITE << 32 | a.beta + blockIdx.y) & 1 ? step : -step) - x;
}

// vary makes each pass's vector, from FROM on, out of that in in: with its unit moved if that is a parameter, or with the unit's COLUMN of weights after it.
template <class S> __device__ inline void vary(const Args &a) {
  const i64 i = S::FROM + threadOf(), unit = unitOf<S>(a);
  if (i >= PARAMS) return;
  float value = a.in[i < S::DIM ? i : S::WEIGHT + unit * S::ACROSS + (i - S::DIM) * S::DOWN];
  if (S::LOOSE && i == a.word(unit)) value += shiftOf<S>(a, value);
  a.out[blockIdx.y * PARAMS + i] = value;
}

// credit gives each pass's change of loss, times gamma, to the outputs that its unit stands for. The table lists
// where each unit's entries start, and then the entries: an output, and the row of its share.
template <class S> __device__ inline void credit(const Args &a) {
  const Item item(1);
  if (item.tile >= a.tiles) return;
  const i64 sample = item.tile * LANES + threadIdx.x % LANES, unit = unitOf<S>(a);
  const float change = *a.inAt(item.tile, 1) * factorOf(a);
  float *rows = rowsOf(a) + sample;
  if (!S::SHORTCUT) rows[(S::CREDIT + unit) * ROW] = change * rows[S::INVERSE * ROW];
  for (i64 at = S::SHORTCUT ? a.word(unit) : 0; S::SHORTCUT && at < a.word(unit + 1); at += 2) {
    rows[(S::CREDIT + a.word(at)) * ROW] = change * rows[a.word(at + 1) * ROW];
  }
}

// creditLoose adds the slope of each pass's parameter to out. other is the vector, and bias holds the bits of the changes' weight.
template <class S> __device__ inline void creditLoose(const Args &a) {
  double sum = 0;
  for (i64 tile = threadIdx.x / LANES; tile * LANES + threadIdx.x % LANES < a.samples; tile += THREADS / LANES) sum += *a.inAt(tile, 1);
  sum = blockSum(sum);
  const i64 at = a.word(unitOf<S>(a));
  if (threadIdx.x == 0) a.out[at] += (float)sum * __uint_as_float(a.bias) / shiftOf<S>(a, a.other[at]);
}

// outer stores, for each of gridDim.y parts of the positions, the sums of credits times inputs as out[part][channel][tap]. A block takes CB channels
// and LANES taps, of which the one after the last has the input 1, for the bias. The table has the taps, the positions and the sources.
template <class S> __device__ inline void outer(const Args &a) {
  constexpr int CB = 16, WARPS = THREADS / LANES, PIECES = S::TAPS / LANES + 1, BLOCKS = (S::OC + CB - 1) / CB;
  __shared__ float inputs[LANES][LANES + 1], credits[CB][LANES];
  const int lane = threadIdx.x % LANES, warp = threadIdx.x / LANES, group = blockIdx.x / (PIECES * BLOCKS);
  const int firstTap = blockIdx.x % PIECES * LANES, firstChannel = blockIdx.x / PIECES % BLOCKS * CB;
  float sums[CB / WARPS] = {};
  for (int p = blockIdx.y; p < S::POSITIONS; p += gridDim.y) {
    for (i64 sample = lane; sample - lane < a.samples; sample += LANES) {
      const float *rows = rowsOf(a) + sample;
      __syncthreads();
      for (int i = warp; i < LANES; i += WARPS) {
        const int k = firstTap + i, source = k < S::TAPS ? (int)a.word(S::TAPS + S::POSITIONS + a.word(k) + a.word(S::TAPS + p) + group * S::IC) : -1;
        inputs[i][lane] = sample >= a.samples ? 0 : source >= 0 ? rows[(S::INPUTS + source) * ROW] : k == S::TAPS;
      }
      for (int i = warp; i < CB; i += WARPS) {
        const i64 c = firstChannel + i;
        credits[i][lane] = sample < a.samples && c < S::OC ? rows[(S::CREDIT + (group * S::OC + c) * S::CHANNEL_ROWS + p * S::PLACED) * ROW] : 0;
      }
      __syncthreads();
#pragma unroll 8
      for (int s = 0; s < LANES; s++) {
#pragma unroll
        for (int i = 0; i < CB / WARPS; i++) sums[i] = fmaf(credits[i * WARPS + warp][s], inputs[lane][s], sums[i]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < CB / WARPS; i++) {
    const i64 c = firstChannel + i * WARPS + warp;
    if (c < S::OC && firstTap + lane <= S::TAPS) a.out[((blockIdx.y * S::GROUPS + group) * S::OC + c) * (S::TAPS + 1) + firstTap + lane] = sums[i];
  }
}

// collect adds those parts, in order, to the slopes of a tensor that has WIDTH of each channel's sums, from FIRST on.
template <class S> __device__ inline void collect(const Args &a) {
  const i64 i = threadOf();
  if (i >= S::SIZE) return;
  float sum = 0;
  for (i64 part = 0; part < S::PARTS; part++) sum += a.in[(part * (S::SIZE / S::WIDTH) + i / S::WIDTH) * (S::TAPS + 1) + S::FIRST + i % S::WIDTH];
  a.out[S::PLACES ? a.word(i) : S::OFFSET + i] += sum;
}

// scatter adds the credits of each token's outputs to its row of a table's slopes. Each of WARPS warps has its own rows.
template <class S> __device__ inline void scatter(const Args &a) {
  const int warp = threadOf() / LANES;
  for (i64 p = 0; p < S::TOKENS; p++) {
    for (i64 sample = 0; sample < a.samples; sample++) {
      const float token = rowsOf(a)[(S::INPUTS + p) * ROW + sample];
      if (!(token >= 0 && token < S::ROWS && (float)(int)token == token) || (int)token % S::WARPS != warp) continue;
      for (int k = threadIdx.x % LANES; k < S::WIDTH; k += LANES) a.out[S::OFFSET + (i64)token * S::WIDTH + k] += rowsOf(a)[(S::CREDIT + p * S::WIDTH + k) * ROW + sample];
    }
  }
}
