package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/search/run"
)

// A bound is a number, or the name of a file of them.
type bound string

func (b *bound) Decode(ctx *kong.DecodeContext) error {
	text, err := popValue(ctx)
	*b = bound(text)
	return err
}

// vector returns a value for each parameter, or nil if the flag was not given.
func (b bound) vector(flag string, model run.Model) ([]float64, error) {
	if b == "" {
		return nil, nil
	}
	if v, err := strconv.ParseFloat(string(b), 32); err == nil && !math.IsNaN(v) {
		return slices.Repeat([]float64{v}, model.Len()), nil
	}
	a, err := array.Read(string(b))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: got %q; expected a float32 number, or a .npy file that exists", flag, b)
	case err != nil:
		return nil, err
	case array.Size(a.Shape) != model.Len() || !slices.Contains(a.Shape, model.Len()):
		return nil, fmt.Errorf("%s: has the shape %s; expected [%d], a value for each parameter of %s", b, array.Format(a.Shape), model.Len(), model.Name)
	}
	values := a.Float32s()
	if i := slices.IndexFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) }); i >= 0 {
		return nil, fmt.Errorf("%s: value %d is NaN; expected a number, or an infinity for no bound", b, i)
	}
	return floats.Convert[float64](values), nil
}
