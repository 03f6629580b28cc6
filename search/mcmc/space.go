package mcmc

import (
	"errors"
	"fmt"
)

// A Space is the part of a [Config] that says where chains move. Each field is nil, or has a value for each parameter.
type Space struct {
	// Frozen parameters keep their starting values, which must be the same in every chain.
	Frozen []bool

	// A parameter is Centre + Scale·z, and the settings apply to z. So the
	// prior's mean is Centre, and its deviation Scale times [Config.PriorStd].
	Centre, Scale []float32

	// Chains keep strictly within these, which may be infinite. They move in unbounded coordinates, to which the settings then apply.
	Lower, Upper []float64

	// Priors is a list of any length. Each is cut off at the bounds, and takes the place of the normal one.
	Priors []Prior
}

// A Prior is that of the parameters from From up to To. Its Law is [Hierarchical], or text as in a model file, such as "normal(0, 5)".
type Prior struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Law  string `json:"law"`

	Nu float64 `json:"nu,omitzero"` // for Hierarchical: the degrees of freedom, from 1, which is the default, to 1,000
}

// Hierarchical is a normal prior on each z, whose one deviation has a half-t prior with the scale 1 that fades out below 0.1. The deviation is integrated out.
const Hierarchical = "hierarchical"

func (sp Space) checkSpace(dim int) error {
	for i, n := range []int{len(sp.Frozen), len(sp.Centre), len(sp.Scale), len(sp.Lower), len(sp.Upper)} {
		if n != 0 && n != dim {
			return fmt.Errorf("%s has %d values, but there are %d parameters", []string{"Frozen", "Centre", "Scale", "Lower", "Upper"}[i], n, dim)
		}
	}
	if dim > 0 && sp.countFree(dim) == 0 {
		return errors.New("every parameter is frozen")
	}
	return nil
}

func (sp Space) countFree(dim int) int {
	for _, frozen := range sp.Frozen {
		if frozen {
			dim--
		}
	}
	return dim
}
