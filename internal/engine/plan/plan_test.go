package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func TestFusesAndSkips(t *testing.T) {
	for name, want := range map[string]struct {
		ops          []Op
		multiplyAdds int64
	}{
		"cnn-small":      {[]Op{Load, Contract, Contract, Contract}, 24*24*16*25 + 6*6*8*144 + 72*10},
		"mlp-mnist":      {[]Op{Load, Contract, Contract}, 784*32 + 32*10},
		"pool-after-sin": {[]Op{Load, Contract, Loops, Loops, Loops, Contract}, 8*8*4*9 + 4*2},
	} {
		p := New(cases.Load(t, name).Model)
		var ops []Op
		for _, s := range p.Steps {
			ops = append(ops, s.Op)
		}
		if !slices.Equal(ops, want.ops) || p.MultiplyAdds() != want.multiplyAdds {
			t.Errorf("%s: steps %v with %d multiply-adds, want %v", name, ops, p.MultiplyAdds(), want)
		}
	}
}

func TestLiveValuesNeverOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := New(naive.Model(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))))
		sizes := rapid.SliceOfN(rapid.IntRange(1, 9), len(p.Values), len(p.Values)).Draw(t, "sizes")
		offsets, total := p.Place(sizes, p.LastReaders())
		for a, last := range p.LastReaders() {
			for b := a + 1; b < len(sizes) && p.Values[b].Step <= last; b++ {
				if offsets[a] < offsets[b]+sizes[b] && offsets[b] < offsets[a]+sizes[a] || offsets[b]+sizes[b] > total {
					t.Fatalf("values %d and %d lie at %v of %d", a, b, offsets, total)
				}
			}
		}
	})
}

func TestRoomIsReused(t *testing.T) {
	p := New(cases.Load(t, "lenet5").Model)
	if _, total := p.Place(slices.Repeat([]int{10}, len(p.Values)), p.LastReaders()); total != 20 {
		t.Errorf("a chain of equal values takes %d, want room for two", total)
	}
}
