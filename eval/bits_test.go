package eval_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

var record = flag.Bool("record", false, "rewrite testdata/bits.txt")

// The file holds what one tuned kernel set gave. Every other must give the same, and so must later versions.
func TestLossesHaveTheSameBitsEverywhere(t *testing.T) {
	if kernel.Must().Name == "go" {
		t.Skip("the plain Go kernels agree only to rounding")
	}
	const file = "testdata/bits.txt"
	want := strings.Split(strings.ReplaceAll(string(cases.Must(os.ReadFile(file))(t)), "\r", ""), "\n")
	var got strings.Builder
	cases.Each(t, func(t *testing.T, c cases.Case) {
		w, member := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t).NewWorkspace(), make([]float32, c.Model.Len())
		noisy := eval.Gaussian{Mean: c.Row(0), Sigma: slices.Repeat([]float32{0.01}, len(member)), Size: 1, Seed: 1}
		noisy.Member(0, member)
		line := fmt.Sprintf("%s %016x %016x", path.Base(t.Name()), math.Float64bits(w.Loss(c.Row(0))), math.Float64bits(w.Loss(member)))
		if got.WriteString(line + "\n"); !*record && !slices.Contains(want, line) {
			t.Errorf("%s is not in %s", line, file)
		}
	})
	if *record {
		cases.Must(0, os.WriteFile(file, []byte(got.String()), 0o666))(t)
	}
}
