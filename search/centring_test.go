package search

import (
	"slices"
	"testing"

	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestCentredMembersKeepTheirOutputAtTheMeanInput(t *testing.T) {
	start := []float32{0.5, -0.25, -100}
	c := Config{Algorithm: "pgpe", Sigma: 0.1, Centring: &Centring{Weight: 0, Bias: 2, Units: 1, Means: []float32{300, 200}}}
	s := cases.Must(New(start, c))(t)
	restored := new(Strategy)
	if err := restored.UnmarshalBinary(cases.Must(s.MarshalBinary())(t)); err != nil || !slices.Equal(restored.Best(), start) {
		t.Fatalf("the start is %v after %v, want %v", restored.Best(), err, start)
	}
	members, member := restored.Ask(), make([]float32, 3)
	for i := range members.Len() {
		members.Member(i, member)
		if out := 300*member[0] + 200*member[1] + member[2]; member[0] == start[0] || out < -0.6 || out > 0.6 {
			t.Errorf("the member %v has the output %v, want that of the start, 0, within six sigmas", member, out)
		}
	}
	if n := testing.AllocsPerRun(5, func() { members.Member(0, member) }); n != 0 {
		t.Errorf("a member takes %v allocations", n)
	}
}

func TestACentringNeedsFreeBiasesWithinTheVector(t *testing.T) {
	fitting := &Centring{Bias: 1, Units: 1, Means: []float32{3}}
	for _, c := range []Config{
		{Centring: &Centring{Bias: 2, Units: 1}},
		{Centring: &Centring{Bias: 1, Units: 1, Means: []float32{3, 3}}},
		{Centring: fitting, Frozen: []bool{false, true}},
		{Centring: fitting, Lower: []float32{0, 0}},
	} {
		if _, err := New([]float32{1, 1}, c); err == nil {
			t.Errorf("%+v is accepted", c)
		}
	}
}
