package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search/run"
)

// constraintFlags say where parameters may go.
type constraintFlags struct {
	Lower bound `group:"Constraints" placeholder:"V|FILE.npy" help:"The least value of every parameter, or a vector with one for each."`
	Upper bound `group:"Constraints" placeholder:"V|FILE.npy" help:"The greatest, likewise."`
	freezeFlag
}

type freezeFlag struct {
	Freeze []string `group:"Constraints" placeholder:"LAYER" sep:"none" help:"Keep a layer, a block, or a tensor such as conv1.bias, at its starting values. May be repeated, or be a list with commas."`
}

// A bound is a number, or the name of a file of them.
type bound string

func (b *bound) Decode(ctx *kong.DecodeContext) error {
	text, err := popSigned(ctx)
	*b = bound(text)
	return err
}

// vector returns a value for each parameter, or nil if the flag was not given.
func (b bound) vector(flag string, model run.Model) ([]float32, error) {
	if b == "" {
		return nil, nil
	}
	if v, err := strconv.ParseFloat(string(b), 32); err == nil && !math.IsNaN(v) {
		return slices.Repeat([]float32{float32(v)}, model.Len()), nil
	}
	a, err := array.Read(string(b))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: got %q; expected a float32 number, or a .npy file that exists", flag, b)
	case err != nil:
		return nil, err
	case array.Size(a.Shape) != model.Len() || !slices.Contains(a.Shape, model.Len()):
		return nil, fmt.Errorf("%s: has the shape %s; expected [%d], a bound for each parameter of %s", b, array.Format(a.Shape), model.Len(), model.Name)
	}
	values := a.Float32s()
	if i := slices.IndexFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) }); i >= 0 {
		return nil, fmt.Errorf("%s: value %d is NaN; expected a number, or an infinity for no bound", b, i)
	}
	return values, nil
}

// frozen marks the parameters that --freeze names, or returns nil if it was not given.
func (f freezeFlag) frozen(con *console, model run.Model) ([]bool, error) {
	if len(f.Freeze) == 0 {
		return nil, nil
	}
	var names []string
	for _, list := range f.Freeze {
		if _, err := model.Mask(list); err == nil { // A name may hold a comma.
			names = append(names, list)
		} else {
			names = append(names, strings.Split(list, ",")...)
		}
	}
	mask, err := model.Mask(names...)
	if err != nil {
		return nil, fmt.Errorf("--freeze: %s: %w", model.Name, err)
	}
	for _, name := range names {
		ours, _ := model.Mask(name) // It is known.
		if theirs, err := model.Mask("source:" + name); err == nil && !slices.Equal(ours, theirs) {
			con.note("warning: --freeze %s takes the layer of that name in %s, which is not its source's %[1]s; for that, write --freeze source:%[1]s", name, model.Name)
		}
	}
	return mask, nil
}
