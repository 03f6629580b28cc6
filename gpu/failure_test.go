//go:build cuda

package gpu

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// Results of the driver.
const (
	unsupportedPTX = 222
	unknownError   = 999
)

// forever is more calls than a test makes.
const forever = math.MaxInt32

// failEachCall runs a session once for each driver call that it makes, with count calls failing from that one on.
func failEachCall(t *testing.T, count int64, session func() error) {
	standin.Require(t)
	defer standin.Fail(0, 0, 0)
	start := standin.Count()
	if err := session(); err != nil {
		t.Fatal(err)
	}
	for call := range standin.Count().Calls - start.Calls {
		standin.Fail(call, count, unknownError)
		if err := session(); err == nil || strings.ContainsAny(err.Error(), "\x00") {
			t.Fatalf("a failure of call %d returns %q", call, err)
		}
		if now := standin.Count(); now.Live != start.Live || now.Violations != start.Violations {
			t.Fatalf("a failure of call %d takes the counters from %+v to %+v", call, start, now)
		}
	}
}

// everyPath makes each kind of call in turn, and returns what those that succeed compute.
func everyPath(t *testing.T, e *Evaluator) (results [][]float64, err error) {
	population := gaussian(e.problem.Model(), 2)
	for _, batch := range [][]int{{3, 1, 3}, nil} {
		for _, p := range []eval.Population{population, rowsOf(population)} {
			losses := make([]float64, p.Len())
			if failure := e.Evaluate(t.Context(), p, eval.Batch{Samples: batch}, losses); failure != nil {
				losses, err = nil, failure
			}
			results = append(results, losses)
		}
	}
	return results, errors.Join(err, e.Outputs(t.Context(), make([]float32, e.Samples()*e.outputs), population.Mean))
}

func TestAFailureOfAnyCallIsReportedAndLeaksNothing(t *testing.T) {
	problem := loadProblem(t, "linear")
	for _, budget := range []int64{leastBudget(t, problem), 1 << 16} {
		want := cases.Must(everyPath(t, open(t, problem, budget)))(t)
		for _, count := range []int64{1, forever} {
			failEachCall(t, count, func() error {
				e, err := New(problem, Options{Memory: budget})
				if err != nil {
					return err
				}
				got, err := everyPath(t, e)
				lost := int64(0)
				for i := range got {
					if got[i] == nil {
						lost++
					} else if !slices.Equal(got[i], want[i]) {
						t.Errorf("evaluation %d gives %v after a failure, want %v", i, got[i], want[i])
					}
				}
				if lost > count {
					t.Errorf("one failure spoils %d evaluations", lost)
				}
				return errors.Join(err, e.Close())
			})
		}
	}
}

func TestAnOldDriverIsExplained(t *testing.T) {
	standin.Require(t)
	defer standin.Fail(0, 0, 0)
	problem := loadProblem(t, "linear")
	for call := int64(0); ; call++ {
		standin.Fail(call, 1, unsupportedPTX)
		e, err := New(problem, Options{Memory: small})
		if err == nil {
			t.Fatalf("no call loads the kernels; Close returns %v", e.Close())
		}
		if strings.Contains(err.Error(), "loading the kernels") {
			if !strings.Contains(err.Error(), "update the driver") {
				t.Errorf("got %v", err)
			}
			return
		}
	}
}
