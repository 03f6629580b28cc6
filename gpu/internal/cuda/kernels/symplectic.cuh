// Kick is a SympNet layer, as the table holds it; see the Go type plan.Kick.
struct Kick {
  float h;
  int out, width, offset, act;
};

// kick adds h·Kᵀ(a ⊙ act(K·from + b)) to the other half of the state, UNITS rows of K at a time.
template <class S> __device__ __forceinline__ void kick(const Kick &k, const float *params, const float *from, float *to) {
  constexpr i64 STRIDE = S::SMALL ? 1 : LANES;
  const float *K = params + k.offset, *a = K + k.width * S::DIM, *b = a + k.width;
#pragma unroll 1
  for (int first = 0; first < k.width; first += S::UNITS, K += S::UNITS * S::DIM) {
    const int units = S::UNITS == 1 ? 1 : k.width - first;
    float hidden[S::UNITS];
#pragma unroll
    for (int j = 0; j < S::UNITS; j++) hidden[j] = j < units ? b[first + j] : 0;
#pragma unroll(S::SMALL ? S::DIM : 2)
    for (int i = 0; i < S::DIM; i++) {
      const float x = from[i * STRIDE];
#pragma unroll
      for (int j = 0; j < S::UNITS; j++) {
        if (j < units) hidden[j] = fmaf(K[j * S::DIM + i], x, hidden[j]);
      }
    }
#pragma unroll
    for (int j = 0; j < S::UNITS; j++) {
      if (j < units) hidden[j] = k.h * a[first + j] * S::inner(k.act, hidden[j]);
    }
#pragma unroll(S::SMALL ? S::DIM : 2)
    for (int i = 0; i < S::DIM; i++) {
      float x = to[i * STRIDE];
#pragma unroll
      for (int j = 0; j < S::UNITS; j++) {
        if (j < units) x = fmaf(K[j * S::DIM + i], hidden[j], x);
      }
      to[i * STRIDE] = x;
    }
  }
}

// symplectic takes each sample through a whole chain of kicks, whose length
// precedes them in the table. A SMALL state stays in registers, and any other in the output.
template <class S> __device__ inline void symplectic(const Args &a) {
  constexpr i64 STRIDE = S::SMALL ? 1 : LANES;
  const i64 tile = Item(1).tile;
  if (tile >= a.tiles) return;
  const float *in = a.inAt(tile, S::IN);
  float *out = a.outAt(tile, S::OUT), registers[S::SMALL ? S::OUT : 1];
  float *q = S::SMALL ? registers : out, *p = q + S::DIM * STRIDE;
#pragma unroll(S::SMALL ? S::OUT : 4)
  for (i64 i = 0; i < S::OUT; i++) q[i * STRIDE] = in[i * LANES];

  const Kick *next = (const Kick *)(a.table + 1), *end = next + __float_as_uint(a.table[0]);
#pragma unroll 1
  for (; next < end; next++) {
    const Kick k = *next;
    if (k.out == 0) {
      kick<S>(k, a.member(), p, q);
    } else {
      kick<S>(k, a.member(), q, p);
    }
  }
#pragma unroll(S::SMALL ? S::OUT : 4)
  for (i64 i = 0; i < S::OUT; i++) out[i * LANES] = S::act(q[i * STRIDE]);
}
