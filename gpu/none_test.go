//go:build !cuda

package gpu

import (
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestWithoutTheTagNewSaysHowToBuild(t *testing.T) {
	defer goleak.VerifyNone(t)
	c := cases.Load(t, "linear")
	_, err := New(cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t), Options{})
	if !errors.Is(err, ErrNotBuilt) || !strings.Contains(err.Error(), "-tags cuda") {
		t.Errorf("got %v", err)
	}
}
