package naive

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// A random formula has one pattern on each line, so it can be run without a
// parser. In a pattern, _ is an array and # is a whole number. All are
// continuous, and grow slowly, so that none magnifies rounding.
type pattern func(x []*array, n []int) *array

const average = "average(_)"

// definitions are the functions that patterns call. One goes at the top of the code that calls it.
// The loop of settle is long enough to be a scan.
var definitions = map[string]string{
	"settle": `def settle(state, drive):
    past = zeros(200)
    for k in range(200):
        past[k] = mean(state)
        state = 0.5 * state + sin(drive + 0.3 * past[k // 2])
    return state
`,
	"turn": `def turn(state, drive):
    for k in range(3):
        state, drive = drive, 0.5 * (state - drive)
    return state
`,
	"zeroed": `def zeroed(state):
    state[..., ::2] = 0
    return state
`,
	"largest": `def largest(state):
    state = reshape(state, -1)
    return state[argmax(state)]
`,
}

func settle(x []*array, _ []int) *array {
	state, past := x[0], []float64(nil)
	for k := 0; k < 200 && state != nil; k++ {
		past = append(past, mean(state.data))
		state = zip(state, x[1], func(a, b float64) float64 { return a/2 + math.Sin(b+0.3*past[k/2]) })
	}
	return state
}

// keepsShape returns a pattern that computes each entry of an axis from all of them.
func keepsShape(f func(old []float64, i int) float64) pattern {
	return func(x []*array, n []int) *array { return x[0].along(n[0], func(length int) int { return length }, f) }
}

var patterns = map[string]pattern{
	"_ + _":                           pairwise(plus),
	"_ - _ * 0.5":                     pairwise(func(a, b float64) float64 { return a - b/2 }),
	"_ * tanh(_)":                     pairwise(func(a, b float64) float64 { return a * math.Tanh(b) }),
	"_ / (1.0 + _**2.0)":              pairwise(func(a, b float64) float64 { return a / (1 + b*b) }),
	"maximum(_, -_)":                  pairwise(func(a, b float64) float64 { return max(a, -b) }),
	"clip(_, -1.5, abs(_))":           pairwise(func(a, b float64) float64 { return min(max(a, -1.5), math.Abs(b)) }),
	"atan2(_, 1.0 + abs(_))":          pairwise(func(a, b float64) float64 { return math.Atan2(a, 1+math.Abs(b)) }),
	"(1.5 + cos(_))**sin(_)":          pairwise(func(a, b float64) float64 { return math.Pow(1.5+math.Cos(a), math.Sin(b)) }),
	"exp(-softplus(_))":               each(func(a float64) float64 { return 1 / (1 + math.Exp(a)) }),
	"log(0.5 + sigmoid(_))":           each(func(a float64) float64 { return math.Log(0.5 + 1/(1+math.Exp(-a))) }),
	"sqrt(1.0 + relu(_))":             each(func(a float64) float64 { return math.Sqrt(1 + max(a, 0)) }),
	"tanh(_)":                         each(math.Tanh),
	"asinh(_) + atan(_)":              pairwise(func(a, b float64) float64 { return math.Asinh(a) + math.Atan(b) }),
	"hypot(_, expm1(sin(_)))":         pairwise(func(a, b float64) float64 { return math.Hypot(a, math.Expm1(math.Sin(b))) }),
	"poisson_lpmf(2.0, 2.0 + cos(_))": each(func(a float64) float64 { return 2*math.Log(2+math.Cos(a)) - 2 - math.Cos(a) - math.Ln2 }),

	"settle(_, _)": settle,
	"turn(_, _)":   pairwise(func(a, b float64) float64 { return 0.75*b - 0.25*a }),
	"largest(_)":   func(x []*array, _ []int) *array { return &array{nil, []float64{slices.Max(x[0].data)}} },
	"zeroed(_)": func(x []*array, _ []int) *array {
		return keepsShape(func(old []float64, i int) float64 { return old[i] * float64(i%2) })(x, []int{-1})
	},
	"sort(_, #)":          keepsShape(func(old []float64, i int) float64 { return slices.Sorted(slices.Values(old))[i] }),
	"roll(_, 2.0, #)":     keepsShape(func(old []float64, i int) float64 { return old[(i+2*len(old)-2)%len(old)] }),
	"cumsum(_ / 64.0, #)": keepsShape(func(old []float64, i int) float64 { return mean(old[:i+1]) * float64(i+1) / 64 }),

	"_ @ _":     func(x []*array, _ []int) *array { return matmul(x[0], x[1]) },
	"_.T @ _":   func(x []*array, _ []int) *array { return matmul(x[0].transpose(), x[1]) },
	"_ @ _ + _": func(x []*array, _ []int) *array { return zip(matmul(x[0], x[1]), x[2], plus) },
	"_ + _ @ _": func(x []*array, _ []int) *array { return zip(x[0], matmul(x[1], x[2]), plus) },

	"mean(_)":                       func(x []*array, _ []int) *array { return &array{nil, []float64{mean(x[0].data)}} },
	"mean(_, #)":                    func(x []*array, n []int) *array { return x[0].fold(n[0], mean).drop(n[0]) },
	"max(_, axis=#)":                func(x []*array, n []int) *array { return x[0].fold(n[0], slices.Max).drop(n[0]) },
	"min(_, axis=#, keepdims=True)": func(x []*array, n []int) *array { return x[0].fold(n[0], slices.Min) },
	"logsumexp(_, #)":               func(x []*array, n []int) *array { return x[0].fold(n[0], logSumExp).drop(n[0]) },
	"softmax(_, #)": func(x []*array, n []int) *array {
		return zip(x[0], x[0].fold(n[0], logSumExp), func(a, b float64) float64 { return math.Exp(a - b) })
	},

	"_.T":          func(x []*array, _ []int) *array { return x[0].transpose() },
	"_[#::#]":      func(x []*array, n []int) *array { return x[0].slice(0, n[0], n[1]) },
	"_[..., #::#]": func(x []*array, n []int) *array { return x[0].slice(-1, n[0], n[1]) },
	"_[:, None]":   func(x []*array, _ []int) *array { return x[0].expand(1) },
	"_[#]": func(x []*array, n []int) *array {
		if len(x[0].shape) == 0 || n[0] < -x[0].shape[0] {
			return nil
		}
		return x[0].slice(0, n[0], maxElements).drop(0)
	},
	"reshape(_, [#, #])": func(x []*array, n []int) *array {
		if size := len(x[0].data); n[1] > 0 && size%n[1] == 0 && (n[0] == -1 || n[0]*n[1] == size) {
			return &array{[]int{size / n[1], n[1]}, x[0].data}
		} else if n[0] > 0 && n[1] == -1 && size%n[0] == 0 {
			return &array{[]int{n[0], size / n[0]}, x[0].data}
		}
		return nil
	},
	"concat([_, _], #)": func(x []*array, n []int) *array {
		return concat(atLeastOneAxis(x[0]), atLeastOneAxis(x[1]), n[0])
	},
	"[_, _]": func(x []*array, _ []int) *array {
		first := func(a, _ float64) float64 { return a }
		return concat(zip(x[0], x[1], first).expand(0), zip(x[1], x[0], first).expand(0), 0)
	},
	"[0.5, -1.5, 2.0] * _": func(x []*array, _ []int) *array {
		return zip(&array{[]int{3}, []float64{0.5, -1.5, 2}}, x[0], func(a, b float64) float64 { return a * b })
	},
}

func plus(a, b float64) float64 { return a + b }

func pairwise(f func(a, b float64) float64) pattern {
	return func(x []*array, _ []int) *array { return zip(x[0], x[1], f) }
}

func each(f func(float64) float64) pattern {
	return func(x []*array, _ []int) *array { return zip(x[0], x[0], func(a, _ float64) float64 { return f(a) }) }
}

func mean(x []float64) (sum float64) {
	for _, v := range x {
		sum += v
	}
	return sum / float64(len(x))
}

func logSumExp(x []float64) (sum float64) {
	for _, v := range x {
		sum += math.Exp(v - slices.Max(x))
	}
	return slices.Max(x) + math.Log(sum)
}

func atLeastOneAxis(a *array) *array {
	if len(a.shape) == 0 {
		return a.expand(0)
	}
	return a
}

// names are the arrays of one sample.
type names map[string]*array

var word = regexp.MustCompile(`[A-Za-z]\w*|-?\d+(\.\d+)?`)

// blank finds the place of an array in a pattern.
var blank = regexp.MustCompile(`\b_\b`)

// run returns the last line's value for each sample.
func run(code string, samples []names) (last []*array) {
	for line := range strings.Lines(code) {
		if strings.HasPrefix(line, "def ") || strings.HasPrefix(line, " ") {
			continue
		}
		target, text, _ := strings.Cut(strings.TrimSpace(line), " = ")
		last = nil
		for _, known := range samples {
			var x []*array
			var numbers []int
			key := word.ReplaceAllStringFunc(text, func(w string) string {
				if n, err := strconv.Atoi(w); err == nil {
					numbers, w = append(numbers, n), "#"
				} else if known[w] != nil {
					x, w = append(x, known[w]), "_"
				}
				return w
			})
			if key != average {
				x[0] = patterns[key](x, numbers)
			}
			last = append(last, x[0])
		}
		if strings.HasPrefix(text, "average") {
			total := last[0]
			for _, v := range last[1:] {
				total = zip(total, v, plus)
			}
			last = slices.Repeat([]*array{zip(total, total, func(a, _ float64) float64 { return a / float64(len(last)) })}, len(last))
		}
		for i, known := range samples {
			known[target] = last[i]
		}
	}
	return last
}

// Loss returns the mean of a formula of [RandomLoss], whose labels have the outputs' shape.
func Loss(code string, shape flat.Shape, outputs []float64, labels []float32) (loss float64) {
	var samples []names
	for i := 0; i < len(outputs); i += shape.Size() {
		samples = append(samples, names{"out": {shape, outputs[i:][:shape.Size()]}, "y": {shape, widen(labels[i:][:shape.Size()])}})
	}
	for _, v := range run(code, samples) {
		loss += mean(v.data) / float64(len(samples))
	}
	return loss
}

// author writes a random formula, which it tries out on zeros.
type author struct {
	*rand.Rand
	known  names
	order  []string // of the names
	code   string
	params []flat.Param

	averaged map[string]bool // nil in a layer, which has parameters instead
}

func (a *author) learn(name string, shape []int) {
	a.known[name], a.order = &array{shape, make([]float64, flat.Shape(shape).Size())}, append(a.order, name)
}

// write adds lines until there are that many. Each reads the one before.
func (a *author) write(lines int) {
	keys := slices.Sorted(maps.Keys(patterns))
	if a.averaged != nil {
		keys = append(keys, slices.Repeat([]string{average}, 8)...)
	}
	for strings.Count(a.code, "\n") < lines {
		// A pattern gets many tries, or few that need matching shapes would be written.
		for key, tries := keys[a.IntN(len(keys))], 0; tries < 20 && !a.try(key); tries++ {
			continue
		}
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if strings.Contains(a.code, name+"(") {
			a.code = definitions[name] + a.code
		}
	}
}

func (a *author) try(key string) bool {
	previous, known, params := a.order[len(a.order)-1], maps.Clone(a.known), a.params
	text, averaged := key, false
	for slot, own := 0, a.IntN(len(blank.FindAllString(key, -1))); blank.MatchString(text); slot++ {
		name := a.order[a.IntN(len(a.order))]
		if slot == own && a.IntN(8) > 0 {
			name = previous
		} else if a.averaged == nil && a.IntN(2) == 0 {
			p := flat.Param{Name: fmt.Sprint("p", len(params)), Shape: a.near(known[previous].shape), Init: flat.Glorot}
			name, params, known[p.Name] = p.Name, append(params, p), &array{p.Shape, make([]float64, p.Shape.Size())}
		}
		at := blank.FindStringIndex(text)
		text, averaged = text[:at[0]]+name+text[at[1]:], averaged || a.averaged[name]
	}
	for strings.Contains(text, "#") {
		text = strings.Replace(text, "#", fmt.Sprint(a.IntN(7)-3), 1)
	}
	target := fmt.Sprint("v", len(a.order))
	line := target + " = " + text + "\n"
	result := run(line, []names{known})[0]
	if result == nil || averaged && key == average {
		return false
	}
	for _, p := range params[len(a.params):] {
		a.learn(p.Name, p.Shape)
	}
	if a.learn(target, result.shape); a.averaged != nil {
		a.averaged[target] = averaged || key == average
	}
	a.code, a.params = a.code+line, params
	return true
}

// near returns a shape of up to two axes that has a fair chance to fit the other.
func (a *author) near(shape []int) (near flat.Shape) {
	lengths := append([]int{1, 1 + a.IntN(5), 1 + a.IntN(40)}, slices.Repeat(shape[max(0, len(shape)-2):], 3)...)
	for range []int{0, 1, 1, 2, 2, 2}[a.IntN(6)] {
		near = append(near, lengths[a.IntN(len(lengths))])
	}
	return near
}

// randomFormula may read the earlier layers.
func randomFormula(r *rand.Rand, in flat.Shape, earlier []flat.Node) flat.Formula {
	a := author{Rand: r, known: names{}}
	for _, n := range earlier {
		a.learn(n.Name, n.Out)
	}
	a.learn("x", in)
	a.write(1 + r.IntN(7))
	return flat.Formula{Code: a.code, Params: a.params}
}

// RandomLoss returns the code of a loss for that output. About half have averages.
func RandomLoss(r *rand.Rand, output flat.Shape) string {
	model, _ := flat.New(flat.Shape{1}, flat.Formula{Code: "c", Params: []flat.Param{{Name: "c", Shape: output}}})
	for {
		a := author{Rand: r, known: names{}, averaged: map[string]bool{}}
		a.learn("y", output)
		a.learn("out", output)
		a.write(1 + r.IntN(6))
		if _, err := model.WithLoss(flat.Loss{Code: a.code}); err == nil || !strings.Contains(err.Error(), "to depend on out") {
			return a.code
		}
	}
}
