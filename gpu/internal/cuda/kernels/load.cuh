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
    a.outAt(tile, S::OUT)[(i64)(start + i) * LANES] = (square[lane][i] - a.table[0]) * a.table[1];
  }
}

// lookUp copies the row of a table that a token names, or gives NaN if it names none. The table is the sample's OWN, or else the member's.
template <class S> __device__ inline void lookUp(const Args &a) {
  constexpr int WIDTH = S::OUT / S::IN;
  const Item item(S::IN);
  if (item.tile >= a.tiles) return;
  const float token = a.inAt(item.tile, S::IN)[(i64)item.index * LANES];
  const bool known = token >= 0 && token < S::ROWS && (float)(int)token == token;
  constexpr i64 STRIDE = S::OWN ? LANES : 1;
  const float *table = S::OWN ? a.otherAt(item.tile, S::ROWS * WIDTH) : (S::CONSTANT ? a.constants : S::COMPUTED ? a.hoisted() : a.member()) + a.weight;
  const float *row = table + (known ? (i64)token : 0) * WIDTH * STRIDE;
  float *out = a.outAt(item.tile, S::OUT) + (i64)item.index * WIDTH * LANES;
  for (int k = 0; k < WIDTH; k++) out[(i64)k * LANES] = known ? row[k * STRIDE] : __uint_as_float(0x7fc00000);
}
