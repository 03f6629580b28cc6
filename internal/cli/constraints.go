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

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
)

// constraintFlags say where parameters may go.
type constraintFlags struct {
	Lower  bound    `group:"Constraints" placeholder:"V|FILE.npy" help:"The least value of every parameter, or a vector with one for each."`
	Upper  bound    `group:"Constraints" placeholder:"V|FILE.npy" help:"The greatest, likewise."`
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
func (b bound) vector(flag string, model namedModel) ([]float32, error) {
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
		return nil, fmt.Errorf("%s: has the shape %s; expected [%d], a bound for each parameter of %s", b, array.Format(a.Shape), model.Len(), model.name)
	}
	values := a.Float32s()
	if i := slices.IndexFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) }); i >= 0 {
		return nil, fmt.Errorf("%s: value %d is NaN; expected a number, or an infinity for no bound", b, i)
	}
	return values, nil
}

// frozen marks the parameters that --freeze names, or returns nil if it was not given.
func (f constraintFlags) frozen(model namedModel) ([]bool, error) {
	if len(f.Freeze) == 0 {
		return nil, nil
	}
	var names []string
	tensors, twice := map[string][]flat.Tensor{}, map[string]bool{}
	add := func(name string, within []flat.Tensor) {
		_, twice[name] = tensors[name]
		if tensors[name] = within; len(within) > 0 {
			names = append(names, name)
		}
	}
	for _, node := range model.AllNodes() {
		add(node.Name, tensorsWithin(node))
		for _, t := range node.Tensors {
			add(t.Name, []flat.Tensor{t})
		}
	}
	var wanted []string
	for _, list := range f.Freeze {
		if _, ok := tensors[list]; ok { // A name may hold a comma.
			wanted = append(wanted, list)
		} else {
			wanted = append(wanted, strings.Split(list, ",")...)
		}
	}
	mask := make([]bool, model.Len())
	for _, name := range wanted {
		chosen, ok := tensors[name]
		if twice[name] {
			return nil, fmt.Errorf("--freeze: %s is both a layer and a tensor of %s; rename the layer", name, model.name)
		}
		if !ok {
			advice := "nograd inspect lists them"
			if nearest, ok := spelling.Nearest(name, names); ok {
				advice = fmt.Sprintf("did you mean %q?", nearest)
			}
			return nil, fmt.Errorf("--freeze: %s has no layer or tensor %q; %s", model.name, name, advice)
		} else if len(chosen) == 0 {
			return nil, fmt.Errorf("--freeze: the layer %s of %s has no parameters; expected one that has", name, model.name)
		}
		for _, t := range chosen {
			for i := range t.Shape.Size() {
				mask[t.Offset+i] = true
			}
		}
	}
	return mask, nil
}

// tensorsWithin returns a layer's tensors, or those of all layers in a block, in the order of the vector.
func tensorsWithin(node flat.Node) []flat.Tensor {
	tensors := slices.Clone(node.Tensors)
	for _, inner := range slices.Concat(node.Body, node.Shortcut) {
		tensors = append(tensors, tensorsWithin(inner)...)
	}
	return tensors
}
