package flat

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/nograd-go/nograd/internal/spelling"
)

// A LossKind is a way to compare a model's outputs with their targets.
// The zero value means that there is none.
type LossKind int

// The kinds of loss.
const (
	MSE                LossKind = iota + 1 // squared error
	MAE                                    // absolute error
	Huber                                  // half the squared error up to Delta, linear beyond
	CrossEntropy                           // of logits, against a class or class probabilities
	BinaryCrossEntropy                     // of each logit, against a probability
	ErrorRate                              // 1 where the largest output is not the class
	FormulaLoss                            // the user's own Code
)

var lossNames = []string{
	0:                  "none",
	MSE:                "mse",
	MAE:                "mae",
	Huber:              "huber",
	CrossEntropy:       "cross-entropy",
	BinaryCrossEntropy: "binary-cross-entropy",
	ErrorRate:          "error-rate",
	FormulaLoss:        "formula",
}

// String returns the kind's name in a model file, such as "cross-entropy".
func (k LossKind) String() string {
	if k < 0 || int(k) >= len(lossNames) {
		return fmt.Sprintf("LossKind(%d)", int(k))
	}
	return lossNames[k]
}

// A Loss is Scale·mean(data loss) + L1·Σ|θ| + L2·Σθ², for parameters θ.
type Loss struct {
	Kind   LossKind
	Scale  float64 // zero means 1
	L1, L2 float64
	Delta  float64 // where Huber turns linear; zero means 1

	// Code is a formula of one sample's out, y and input, described in docs/formulas.md.
	// With Code, Kind may be left out. y has the shape of out, unless Targets is set.
	Code    string
	Classes bool    // the labels are classes, and y is one-hot along the last axis of out
	Targets int     // y is a vector of so many values
	Params  []Param // the formula's own tensors, such as a level of noise, which come last in the vector
}

// resolve returns the loss with its defaults filled in. It is an error if
// there is no Kind, if a number is negative or not finite, or if a loss other
// than [Huber] has a Delta other than the default.
func (l Loss) resolve() (Loss, error) {
	if l.Code != "" {
		l.Kind = cmp.Or(l.Kind, FormulaLoss)
	}
	if l.Kind < MSE || int(l.Kind) >= len(lossNames) {
		return Loss{}, fmt.Errorf("the loss is %v; expected one of %s", l.Kind, strings.Join(lossNames[MSE:], ", "))
	}
	l.Scale, l.Delta = cmp.Or(l.Scale, 1), cmp.Or(l.Delta, 1)
	for _, f := range l.factors() {
		if x := *f.number; !(x >= 0) || math.IsInf(x, 0) {
			return Loss{}, settingErrorf(f.key, "%s is %v; expected a finite number that is not negative", f.key, x)
		}
	}
	if delta := float32(l.Delta); delta == 0 || delta > math.MaxFloat32 {
		return Loss{}, settingErrorf("delta", "delta is %v; expected a number that float32 can hold", l.Delta)
	}
	if l.Kind != Huber && l.Delta != 1 {
		return Loss{}, settingErrorf("delta", "delta is %v, but %v has none; only huber does", l.Delta, l.Kind)
	}
	return l, l.checkFormula()
}

func (l Loss) checkFormula() error {
	switch own := l.Kind == FormulaLoss; {
	case own && l.Code == "":
		return errors.New("a formula loss needs code, such as mean(abs(out - y))")
	case !own && l.Code != "":
		return settingErrorf("code", "%v takes no code; only the type formula does", l.Kind)
	case !own && (l.Classes || l.Targets != 0):
		return settingErrorf("targets", "%v takes no targets; only the type formula does", l.Kind)
	case !own && len(l.Params) > 0:
		return settingErrorf("params", "%v takes no params; only the type formula does", l.Kind)
	case l.Classes && l.Targets != 0:
		return errors.New("the loss has both Classes and Targets; expected one of the two")
	}
	return checkRange("targets", l.Targets, 0)
}

// A factor is one of the numbers in a Loss.
type factor struct {
	key      string
	number   *float64
	fallback float64 // what zero stands for
}

func (l *Loss) factors() []factor {
	return []factor{{"scale", &l.Scale, 1}, {"l1", &l.L1, 0}, {"l2", &l.L2, 0}, {"delta", &l.Delta, 1}}
}

// ParseLossKind reads a kind's name as a model file spells it.
func ParseLossKind(name string) (LossKind, error) {
	i, err := spelling.Lookup("loss", name, lossNames[MSE:])
	if err != nil {
		return 0, err
	}
	return MSE + LossKind(i), nil
}
