// Package law reads the distributions that a prior can name, such as "normal(0, 5)", with Stan's names and parameters.
package law

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/internal/spelling"
)

// A Law is a distribution of one number, which lies between Lower and Upper.
type Law struct {
	Lower, Upper float64

	whole      distribution // before it was cut off
	kernel     func(x float64) float64
	constant   float64 // turns the kernel into the logarithm of the density
	from, mass float64 // the whole distribution's probabilities below and between the bounds
	inTail     bool    // the bounds lie where the distribution function rounds to 1; from is then the probability above them
}

type distribution interface {
	LogProb(x float64) float64
	CDF(x float64) float64
	Survival(x float64) float64
	Quantile(p float64) float64
}

// normal and logNormal have a Survival that keeps its digits in the tail, which gonum's lack.
type (
	normal    struct{ distuv.Normal }
	logNormal struct{ distuv.LogNormal }
)

func (n normal) Survival(x float64) float64 { return n.CDF(2*n.Mu - x) }

func (n logNormal) Survival(x float64) float64 {
	return distuv.Normal{Mu: n.Mu, Sigma: n.Sigma}.CDF(2*n.Mu - math.Log(x))
}

// A family makes a law from its numbers. The kernel is the logarithm of its density but for a
// constant. Samplers call it often, and LogProb would compute that constant each time.
type family struct {
	numbers  string
	positive int // the first number that must be so; all later ones must too
	make     func(p []float64) Law
}

var inf = math.Inf(1)

func square(x float64) float64 { return x * x }

func studentT(nu, centre, scale float64) Law {
	return Law{Lower: -inf, Upper: inf, whole: distuv.StudentsT{Nu: nu, Mu: centre, Sigma: scale},
		kernel: func(x float64) float64 { return -(nu + 1) / 2 * math.Log(nu+square((x-centre)/scale)) }}
}

var families = map[string]family{
	"normal": {"mean, std", 1, func(p []float64) Law {
		return Law{Lower: -inf, Upper: inf, whole: normal{distuv.Normal{Mu: p[0], Sigma: p[1]}},
			kernel: func(x float64) float64 { return -square((x-p[0])/p[1]) / 2 }}
	}},
	"lognormal": {"mean, std", 1, func(p []float64) Law {
		return Law{Upper: inf, whole: logNormal{distuv.LogNormal{Mu: p[0], Sigma: p[1]}}, kernel: func(x float64) float64 {
			log := math.Log(x)
			return -log - square((log-p[0])/p[1])/2
		}}
	}},
	"student_t": {"nu, centre, scale", 2, func(p []float64) Law { return studentT(p[0], p[1], p[2]) }},
	"cauchy":    {"centre, scale", 1, func(p []float64) Law { return studentT(1, p[0], p[1]) }},
	"exponential": {"rate", 0, func(p []float64) Law {
		return Law{Upper: inf, whole: distuv.Exponential{Rate: p[0]}, kernel: func(x float64) float64 { return -p[0] * x }}
	}},
	"gamma": {"shape, rate", 0, func(p []float64) Law {
		return Law{Upper: inf, whole: distuv.Gamma{Alpha: p[0], Beta: p[1]},
			kernel: func(x float64) float64 { return (p[0]-1)*math.Log(x) - p[1]*x }}
	}},
	"beta": {"a, b", 0, func(p []float64) Law {
		return Law{Upper: 1, whole: distuv.Beta{Alpha: p[0], Beta: p[1]},
			kernel: func(x float64) float64 { return (p[0]-1)*math.Log(x) + (p[1]-1)*math.Log1p(-x) }}
	}},
	"uniform": {"low, high", 2, func(p []float64) Law {
		return Law{Lower: p[0], Upper: p[1], whole: distuv.Uniform{Min: p[0], Max: p[1]}, kernel: func(float64) float64 { return 0 }}
	}},
}

// Parse reads a name with its numbers in brackets.
func Parse(text string) (Law, error) {
	name, rest, _ := strings.Cut(text, "(")
	name = strings.TrimSpace(name)
	f, ok := families[name]
	if !ok {
		return Law{}, spelling.Unknown("prior", name, slices.Sorted(maps.Keys(families)))
	}
	wrong := func(expected string) (Law, error) {
		return Law{}, fmt.Errorf("the prior is %s; expected %s(%s)%s", spelling.Quote(text), name, f.numbers, expected)
	}
	rest, closed := strings.CutSuffix(strings.TrimSpace(rest), ")")
	words, names := strings.Split(rest, ","), strings.Split(f.numbers, ", ")
	if !closed || len(words) != len(names) {
		return wrong(", in quotes if it stands between { and }")
	}
	p := make([]float64, len(words))
	for i, word := range words {
		var err error
		if p[i], err = strconv.ParseFloat(strings.TrimSpace(word), 64); err != nil || !(math.Abs(p[i]) < 1e100) {
			return wrong(" with numbers; a prior that depends on parameters belongs in log_prior")
		}
		if (i >= f.positive || names[i] == "nu") && !(p[i] > 1e-100) {
			return wrong(" with a positive " + names[i])
		}
	}
	l := f.make(p)
	if !(l.Lower < l.Upper) {
		return wrong(" with low below high")
	}
	x := l.inside()
	l.constant, l.mass = l.whole.LogProb(x)-l.kernel(x), 1
	return l, nil
}

// inside returns a value at which the density is finite.
func (l Law) inside() float64 {
	switch l.whole.(type) {
	case distuv.Gamma, distuv.Beta: // Their medians may round to zero.
		return 0.5
	}
	return l.whole.Quantile(0.5)
}

// Within returns the law cut off at the bounds, and normalised again. It reports false if that leaves it no probability.
func (l Law) Within(lower, upper float64) (Law, bool) {
	below := func(x float64) float64 {
		switch {
		case x <= l.Lower:
			return 0
		case x >= l.Upper:
			return 1
		}
		return l.whole.CDF(x)
	}
	l.from, l.mass = below(lower), below(upper)-below(lower)
	if l.inTail = l.from > 1-1e-6 && lower < l.Upper; l.inTail {
		if l.from = 0; upper < l.Upper {
			l.from = l.whole.Survival(upper)
		}
		l.mass = l.whole.Survival(lower) - l.from
	}
	l.Lower, l.Upper, l.constant = max(lower, l.Lower), min(upper, l.Upper), l.constant-math.Log(l.mass)
	return l, l.mass > 0
}

// LogDensity takes a value between the bounds.
func (l *Law) LogDensity(x float64) float64 { return l.kernel(x) + l.constant }

// Quantile takes a probability.
func (l *Law) Quantile(p float64) float64 {
	if l.inTail {
		return l.withAbove(l.from + (1-p)*l.mass)
	}
	return min(l.Upper, max(l.Lower, l.whole.Quantile(min(1, l.from+p*l.mass))))
}

// withAbove returns the value above which the whole distribution has that probability, by bisection.
func (l *Law) withAbove(p float64) float64 {
	low, high := l.Lower, l.Lower
	for step := 1e-6 * max(1e-100, math.Abs(low)); high < l.Upper && l.whole.Survival(high) > p; step *= 4 {
		low, high = high, min(l.Upper, high+step)
	}
	for range 53 {
		if middle := low + (high-low)/2; l.whole.Survival(middle) > p {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
