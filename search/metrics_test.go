package search

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

// twoBowls has its loss's minimum at 0, and that of far at 2. It adds noise of that size to both, and to the constraint low.
func twoBowls(t *testing.T, dim int, noise float64) eval.Evaluator {
	source := new(rand.PCG)
	random := rand.New(source)
	objective := func(_ context.Context, x []float64, trial eval.Trial, metrics []float64) (loss float64, _ error) {
		source.Seed(trial.Seed, uint64(trial.Member))
		metrics[0], metrics[1], metrics[2] = noise*random.NormFloat64(), 1-x[0]+noise*random.NormFloat64(), x[1]
		for _, v := range x {
			loss, metrics[0] = loss+v*v, metrics[0]+(v-2)*(v-2)
		}
		return loss + noise*random.NormFloat64(), nil
	}
	return conformance.Closing(t, cases.Must(eval.MetricFunc(dim, 1, []string{"far", "low", "second"}, func() (eval.MetricObjective, error) { return objective, nil }))(t))
}

var (
	constrained = Config{Constraints: []string{"low"}}
	traded      = Config{Constraints: []string{"low"}, Objectives: []string{"loss", "far"}, Population: 30}
	diverse     = Config{Constraints: []string{"low"}, Descriptors: []Descriptor{{"second", -2, 2}}, Cells: 8}
)

func measured(t *testing.T, c Config, dim int, noise float64, evals int64) Result {
	t.Helper()
	s := cases.Must(New64(Vector64{Start: slices.Repeat([]float64{-1}, dim)}, c))(t)
	return cases.Must(Run(t.Context(), twoBowls(t, dim, noise), s, Options{Evals: evals}))(t)
}

func TestAConstrainedMinimumIsOnTheEdgeAndFeasible(t *testing.T) {
	for _, dim := range []int{3, fewParameters + 1} {
		if r := measured(t, constrained, dim, 0, 40_000); r.Best64[0] < 1 || r.Loss > 1+1e-6 || r.Metrics[1] != 1-r.Best64[0] || r.Members != nil {
			t.Errorf("in %d dimensions the loss is %v at %v", dim, r.Loss, r.Best64[0])
		}
	}
	if r := measured(t, constrained, 3, 0, 1e6); r.Reason != Converged {
		t.Errorf("got %+v", r)
	}
}

// searchOf runs on a function that has one metric, m.
func searchOf(t *testing.T, f func(x []float64, random *rand.Rand) (loss, metric float64), v Vector64, c Config, o Options) Result {
	t.Helper()
	objective := func(_ context.Context, x []float64, trial eval.Trial, metrics []float64) (loss float64, _ error) {
		loss, metrics[0] = f(x, rand.New(rand.NewPCG(trial.Seed, uint64(trial.Member))))
		return loss, nil
	}
	e := cases.Must(eval.MetricFunc(len(v.Start), 1, []string{"m"}, func() (eval.MetricObjective, error) { return objective, nil }))(t)
	return cases.Must(Run(t.Context(), conformance.Closing(t, e), cases.Must(New64(v, c))(t), o))(t)
}

func TestAConstraintOnTheChanceOfAnEventIsMetFromSingleDraws(t *testing.T) {
	chance := func(x []float64, random *rand.Rand) (_, _ float64) {
		return -x[0], math.Ceil(x[0]-random.Float64()) - 0.2
	}
	for seed := range uint64(4) {
		v := Vector64{Start: []float64{0}, Lower: []float64{0}, Upper: []float64{1}}
		if r := searchOf(t, chance, v, Config{Constraints: []string{"m"}, Seed: seed}, Options{Evals: 50_000}); r.Best64[0] < 0.1 || r.Best64[0] > 0.22 {
			t.Errorf("the chance is %v; expected a little under 0.2", r.Best64[0])
		}
	}
}

func TestNoLimitStopsANoisySearchAtAnInfeasibleVector(t *testing.T) {
	for _, o := range []Options{{Evals: 20_000, StopLoss: new(2.5)}, {Evals: 20_000, Patience: 20}} {
		for seed := range uint64(4) {
			s := cases.Must(New([]float32{0, 0, 0}, Config{Constraints: []string{"low"}, Seed: seed}))(t)
			if r := cases.Must(Run(t.Context(), twoBowls(t, 3, 0.1), s, o))(t); r.Violated != nil || r.Best[0] < 0.95 {
				t.Errorf("got %+v", r)
			}
		}
	}
}

func TestAnArchiveFillsCellsOfAnyWidth(t *testing.T) {
	bowl := func(x []float64, _ *rand.Rand) (_, _ float64) { return x[0]*x[0] + x[1]*x[1], x[0] }
	for _, edge := range []float64{1, 1e3, 1e6} {
		c := Config{Descriptors: []Descriptor{{"m", -edge, edge}}, Cells: 10}
		if r := searchOf(t, bowl, Vector64{Start: []float64{0, 0}}, c, Options{Evals: 20_000}); len(r.Members) != 10 {
			t.Errorf("within ±%g, %d cells are filled", edge, len(r.Members))
		}
	}
}

func TestAWholeNumberOnAnEdgeIsInTheCellAboveIt(t *testing.T) {
	for cells := 1; cells <= 200; cells++ {
		for k := range cells {
			if got := (Descriptor{High: float64(cells)}).Cell(float64(k), cells); got != k {
				t.Fatalf("%d of %d is in the cell %d", k, cells, got)
			}
		}
	}
}

func TestAFrozenIntegerKeepsItsStart(t *testing.T) {
	c := Config{Algorithm: "cmaes", Integer: []bool{true, true}, Frozen: []bool{true, false}}
	wide := cases.Must(New64(Vector64{Start: []float64{7, 7}, Upper: []float64{2, 2}}, c))(t)
	c.Upper = []float32{2, 2}
	if narrow := cases.Must(New([]float32{7, 7}, c))(t); wide.Best64()[0] != 7 || narrow.Best()[0] != 7 || narrow.Best()[1] != 2 {
		t.Errorf("got %v and %v", wide.Best64(), narrow.Best())
	}
}

func TestAConstraintThatCannotBeMetIsNamed(t *testing.T) {
	for _, c := range []Config{constrained, traded, diverse} {
		c.Constraints = []string{"low", "far"}
		c.Upper, c.Lower = []float32{1.5, 1.5}, []float32{1, -2}
		r := cases.Must(Run(t.Context(), twoBowls(t, 2, 0), cases.Must(New([]float32{1, 1}, c))(t), Options{Evals: 3000}))(t)
		if r.Reason != Infeasible || !slices.Equal(r.Violated, []string{"far"}) || r.Members != nil || r.Metrics[0] > 0.51 {
			t.Errorf("got %+v", r)
		}
	}
}

// The front is the points (max(1, s), s, s), for s from 0 to 2.
func TestAFrontIsFeasibleAndSpreadAlongTheTradeOff(t *testing.T) {
	members, previous := measured(t, traded, 3, 0, 30_000).Members, 0.0
	for _, m := range members {
		x := m.Vector64
		along := (x[1] + x[2]) / 2
		if x[0] < 1 || math.Abs(x[0]-max(1, along)) > 0.2 || math.Abs(x[1]-x[2]) > 0.25 || along-previous > 0.25 {
			t.Errorf("%v follows %v", x, previous)
		}
		previous = along
	}
	if len(members) != 30 || previous < 1.9 {
		t.Errorf("%d members reach to %v", len(members), previous)
	}
}

func TestEachCellOfAnArchiveHasItsOwnMinimum(t *testing.T) {
	r := measured(t, diverse, 3, 0, 60_000)
	var got []float64
	for _, m := range r.Members {
		got = append(got, m.Loss)
	}
	cases.Close(t, "the losses", got, []float64{1, 1, 1.25, 1.25, 2, 2, 3.25, 3.25}, 0.02)
}

func TestNoLuckyScoreIsReported(t *testing.T) {
	const noise = 0.2
	for _, c := range []Config{constrained, traded, diverse} {
		r := measured(t, c, 3, noise, 30_000)
		for _, m := range append(r.Members, Member{r.Best, r.Best64, r.Loss, r.Metrics}) {
			if exact := sphere(0)(m.Vector); math.Abs(m.Loss-exact) > 5*r.StandardError || m.Vector64[0] < 1-2*r.StandardError {
				t.Errorf("%v has the loss %v ± %v, where %v is true", m.Vector, m.Loss, r.StandardError, exact)
			}
		}
		if r.Trials < 100 || r.StandardError > noise/8 || r.Loss > 2 || c.Cells > len(r.Members) || c.Population > 2*len(r.Members) {
			t.Errorf("%+v: the loss is %v ± %v, from %d trials, with %d members", c, r.Loss, r.StandardError, r.Trials, len(r.Members))
		}
	}
}

func TestSearchesOfMetricsResumeWithTheSameBitsAndAllocateNothing(t *testing.T) {
	for _, c := range []Config{constrained, traded, diverse} {
		for _, noise := range []float64{0, 0.1} {
			c.Integer, c.Frozen, c.Lower = []bool{false, false, true, false}, []bool{false, false, false, true}, []float32{-3, -3, -2.5, 0}
			e, o, start := twoBowls(t, 4, noise), Options{Evals: 6000}, []float32{2, 2, 2, 0.5}
			want := cases.Must(Run(t.Context(), e, cases.Must(New(start, c))(t), o))(t)

			pause := errors.New("pause")
			o.Checkpoint, o.OnGeneration = filepath.Join(t.TempDir(), "state"), func(p Progress) error {
				if p.Generation%(want.Generations/5) == 1 {
					return pause
				}
				return nil
			}
			got, err := Run(t.Context(), e, cases.Must(New(start, c))(t), o)
			for errors.Is(err, pause) {
				got, err = Run(t.Context(), e, cases.Must(Load(o.Checkpoint))(t), o)
			}
			if got.Elapsed = want.Elapsed; err != nil || !reflect.DeepEqual(got, want) || got.Best[2] != 0 || got.Best[3] != 0.5 {
				t.Errorf("%+v: got %v and %v, want %v", c, got.Best, err, want.Best)
			}
		}
		r := cases.Must(newRunner(t.Context(), twoBowls(t, 4, 0), cases.Must(New([]float32{2, 2, 2, 0.5}, c))(t), Options{Evals: 1e6}))(t)
		ctx := t.Context()
		step := func() { cases.Must(0, r.Step(ctx))(t) }
		for range 5 {
			step()
		}
		if n := cases.Allocs(10, step); n != 0 {
			t.Errorf("%+v: a generation makes %v allocations", c, n)
		}
		r.close()
	}
}

func TestEveryStrategyFindsWholeNumbersWithinTheirBounds(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Integer, c.Lower, c.Upper = []bool{true, true, false}, []float32{-9, -0.5, -9}, []float32{9, 1.7, 9}
		r := minimize(t, func(x []float32) float64 {
			if x[0] != float32(int(x[0])) || x[1] != 0 && x[1] != 1 {
				t.Fatalf("a member is %v", x)
			}
			return sphere(2.7)(x[:2]) + sphere(0.3)(x[2:])
		}, []float32{0.2, 0, 0}, c, Options{Evals: 30_000})
		cases.Close(t, "the result", r.Best, []float32{3, 1, 0.3}, 0.02)
	})
}

func TestSettingsOfMetricsAreRefusedByName(t *testing.T) {
	for want, c := range map[string]Config{
		`did you mean "far"`: {Constraints: []string{"fra"}},
		"twice":              {Objectives: []string{"far", "far"}},
		"two or more":        {Objectives: []string{"far"}},
		"fewer Cells":        {Descriptors: []Descriptor{{"far", 0, 1}, {"low", 0, 1}}, Cells: 1e9},
		"from low to high":   {Descriptors: []Descriptor{{"far", 1, 1}}},
		"no whole number":    {Integer: []bool{true, false}, Lower: []float32{0.1, 0}, Upper: []float32{0.9, 1}},
	} {
		s, err := New([]float32{0, 0}, c)
		if err == nil {
			_, err = Run(t.Context(), twoBowls(t, 2, 0), s, Options{Evals: 1000})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A member's level is one more than the highest among those that dominate it.
func TestLevelsFollowTheirDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := rapid.IntRange(2, 4).Draw(t, "objectives")
		points := rapid.SliceOfNDistinct(rapid.IntRange(0, 1<<(2*m)-1), 1, 16, rapid.ID).Draw(t, "points")
		s, found, order := selector{goals: new(goals)}, newReadings(len(points), m), make([]int, len(points))
		for j := range m {
			s.objectives = append(s.objectives, j)
			for i, p := range points {
				found.reading(i)[j], order[i] = float64(p>>(2*j)&3), i
			}
		}
		s.sort(found, order)
		for i := range points {
			want := int32(0)
			for k := range points {
				if k != i && slices.EqualFunc(found.reading(k), found.reading(i), func(a, b float64) bool { return a <= b }) {
					want = max(want, s.levels[k]+1)
				}
			}
			if s.levels[i] != want {
				t.Fatalf("%v has the level %d, want %d", found.reading(i), s.levels[i], want)
			}
		}
	})
}

func FuzzDescriptor(f *testing.F) {
	f.Add("x=-10:1e3")
	f.Fuzz(func(t *testing.T, text string) {
		var d, again Descriptor
		if d.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(d.String())) != nil || again != d || d.Cell(d.High, 7) != 6) {
			t.Errorf("%q is read as %v, and that as %v", text, d, again)
		}
	})
}
