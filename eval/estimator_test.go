package eval_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// regression is a model on random data, with a loss that has a scale and penalties.
type regression struct {
	*eval.Problem
	params, x, y []float32
}

var regressionLoss = flat.Loss{Kind: flat.MSE, Scale: 3, L1: 0.002, L2: 0.003}

func newRegression(t *testing.T, r *rand.Rand, model *flat.Model, n int, loss flat.Loss) regression {
	t.Helper()
	x, y := naive.Values(r, n*model.Input().Size(), 1), naive.Values(r, n*model.Output().Size(), 1)
	if l, ok := model.Nodes()[0].Layer.(flat.Embedding); ok {
		for i := range x {
			x[i] = float32(r.IntN(l.Count))
		}
	}
	return regression{cases.Must(eval.NewProblem(model, cases.Must(dataset.New(n, x, y))(t), loss))(t), naive.Params(r, model), x, y}
}

// exact is regressionLoss in float64.
func (p regression) exact(params []float32) (loss float64) {
	forward := naive.Forward
	if _, ok := p.Model().Nodes()[0].Layer.(flat.Formula); ok {
		forward = tiedFormula
	}
	for i, out := range forward(p.Model(), params, p.x) {
		loss += regressionLoss.Scale * math.Pow(out-float64(p.y[i]), 2) / float64(len(p.y))
	}
	for _, w := range params {
		loss += regressionLoss.L1*math.Abs(float64(w)) + regressionLoss.L2*float64(w)*float64(w)
	}
	return loss
}

// checkSlopes compares slopes with central differences in float64, along a random direction in each tensor.
// It leaves out those along which the loss is not smooth enough to have a slope, and returns how many it has compared.
func (p regression) checkSlopes(t *testing.T, r *rand.Rand, slope []float64, noise float64) (compared int) {
	t.Helper()
	whole := 0.0
	for _, s := range slope {
		whole += s * s
	}
	for _, tensor := range p.Model().Tensors() {
		direction, got, own := naive.Values(r, tensor.Shape.Size(), 1), 0.0, 0.0
		for i, d := range direction {
			got, own = got+float64(d)*slope[tensor.Offset+i], own+slope[tensor.Offset+i]*slope[tensor.Offset+i]
		}
		difference := func(h float32) float64 {
			up, down := slices.Clone(p.params), slices.Clone(p.params)
			for i, d := range direction {
				up[tensor.Offset+i], down[tensor.Offset+i] = up[tensor.Offset+i]+h*d, down[tensor.Offset+i]-h*d
			}
			return (p.exact(up) - p.exact(down)) / float64(2*h)
		}
		want, tolerance := difference(1e-4), 0.1*math.Sqrt(own)+noise*math.Sqrt(own+whole*float64(len(direction))/float64(len(slope)))+0.01*math.Sqrt(whole)+1e-3
		if math.Abs(difference(1e-2)-want) < tolerance/2 {
			if compared++; !(math.Abs(got-want) < tolerance) {
				t.Errorf("%s: the slope is %g, want %g, in\n%s", tensor.Name, got, want, cases.Must(p.Model().MarshalText())(t))
			}
		}
	}
	return compared
}

// meanEstimate is over so many turns.
func meanEstimate(t *testing.T, p regression, frozen []bool, passes, turns int) []float64 {
	t.Helper()
	e := cases.Must(conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 2))(t)).NewEstimator(frozen, passes))(t)
	probe, slope, mean := eval.Probe{Params: p.params, Steps: make([]float32, e.Sites())}, make([]float32, len(p.params)), make([]float64, len(p.params))
	cases.Must(0, e.Calibrate(t.Context(), probe, 0.004))(t)
	for ; probe.Turn < int64(turns); probe.Turn, probe.Seed = probe.Turn+1, probe.Seed+1 {
		loss := cases.Must(e.Estimate(t.Context(), probe, slope))(t)
		cases.Close(t, "the loss", []float64{loss}, []float64{p.NewWorkspace().Loss(p.params)}, 1e-5)
		for i, s := range slope {
			mean[i] += float64(s) / float64(turns)
		}
	}
	return mean
}

// everyKind has each kind of layer, and each way in which an estimate finds the slopes of one.
var everyKind = []string{
	"input: [7]\nlayers: [{type: dense, out: 40, act: tanh}, {type: dense, out: 150, act: silu, bias: false}, {type: dense, out: 3}]",
	"input: [3, 5]\nlayers: [{type: dense, out: 4, act: gelu}, {type: layernorm}, {type: dense, out: 2}, softmax]",
	"input: [2, 8, 7]\nlayers: [{type: conv, out: 4, kernel: 3, pad: 1, act: relu}, {type: conv, out: 6, kernel: [2, 3], stride: 2, pad: 1, dilation: 2, groups: 2}, batchnorm, {type: maxpool, kernel: 2, act: elu}, flatten, {type: dense, out: 2}]",
	"input: [3, 9]\nlayers: [{type: normalize, std: 2}, {type: conv, out: 5, kernel: 3, act: sigmoid}, {type: avgpool, kernel: 2}, globalavgpool, {type: dense, out: 2}]",
	"input: [9]\nlayers: [{type: dense, out: 8}, {type: reshape, shape: [2, 4]}, {type: conv, out: 4, kernel: 3}, flatten, {type: dense, out: 3}, {type: normalize, mean: 1, std: 2}]",
	"input: [7, 4]\nlayers: [{type: attention, heads: 2, causal: true}, {type: gru, out: 3}, {type: lstm, out: 2}, {type: rnn, out: 2}]",
	"input: [3]\nlayers: [{type: embedding, count: 9, out: 4, act: tanh}, flatten, {type: dense, out: 2}]",
	"input: [6]\nlayers: [{type: residual, layers: [{type: dense, out: 6, act: tanh}]}, {type: sympnet, update: p, h: 0.3}, {type: diagonal, out: 4, sparsity: 0.5, softness: 1}]",
	"input: [40]\nlayers: [{type: formula, params: {W: [9, 40], V: [9, 5], a: {shape: [9], init: 1}}, code: 'h = W @ x; h = h + sin(a * h)**2; concat([W.T @ h, h @ V])'}]",
	"input: [2, 9, 9]\nlayers: [{type: conv, out: 11, kernel: 3, pad: 1}, batchnorm, {type: avgpool, kernel: 3, stride: 2, pad: 1, act: tanh}, {type: conv, out: 5, kernel: 3, act: tanh}, flatten, {type: dense, out: 2}]",
	"input: [1, 30]\nlayers: [{type: conv, out: 4, kernel: 5, act: tanh, bias: false}, {type: conv, out: 6, kernel: 4, stride: 2, act: sigmoid}, {type: conv, out: 2, kernel: 3}]",
}

// tiedFormula is the one of those that is a formula.
func tiedFormula(_ *flat.Model, params, inputs []float32) (outputs []float64) {
	w, v, a := params[:360], params[360:405], params[405:]
	for x := range slices.Chunk(inputs, 40) {
		out := make([]float64, 45)
		for j := range 9 {
			h := 0.0
			for k := range x {
				h += float64(w[40*j+k]) * float64(x[k])
			}
			h += math.Pow(math.Sin(float64(a[j])*h), 2)
			for k, weight := range slices.Concat(w[40*j:][:40], v[5*j:][:5]) {
				out[k] += float64(weight) * h
			}
		}
		outputs = append(outputs, out...)
	}
	return outputs
}

func parseKind(t *testing.T, text string) *flat.Model { return cases.Must(flat.Parse([]byte(text)))(t) }

func TestEstimatesMatchFiniteDifferences(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 16))
	for _, text := range everyKind {
		p := newRegression(t, r, parseKind(t, text), 21, regressionLoss)
		if n := p.checkSlopes(t, r, meanEstimate(t, p, nil, 1e6, 8), 0); n < len(p.Model().Tensors())-1 {
			t.Errorf("only %d tensors were compared in %s", n, text)
		}
		p.checkSlopes(t, r, meanEstimate(t, p, nil, 30, 600), 0.1) // Units now take turns.
	}
	compared := 0
	for range 60 {
		if model := naive.Model(r); model.Len() > 0 && model.Len() < 2000 {
			p := newRegression(t, r, model, 5, regressionLoss)
			compared += p.checkSlopes(t, r, meanEstimate(t, p, nil, 1e6, 16), 0.1)
		}
	}
	if compared < 50 {
		t.Errorf("only %d tensors of random models were compared", compared)
	}
}

// The mean of a step's estimates is the slope of the loss that its noise smooths, which is a central difference of that width.
func TestTheLayersOfADeepModelShareTheirPasses(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 9))
	block := "{type: residual, layers: [{type: dense, out: 3, act: tanh}]}"
	p := newRegression(t, r, parseKind(t, "input: [3]\nlayers: [{type: repeat, times: 40, layers: ["+block+"]}, {type: dense, out: 2}]"), 40, regressionLoss)
	for i := range p.params {
		p.params[i] /= 4
	}
	if compared := p.checkSlopes(t, r, meanEstimate(t, p, nil, 1e6, 8), 0.03); compared < 60 {
		t.Errorf("only %d tensors were compared", compared)
	}
}

func TestAnEstimateSeesThroughAStep(t *testing.T) {
	model := parseKind(t, "input: 1\nlayers: [{type: dense, out: 1, act: step}, {type: dense, out: 1, bias: false}]\nloss: mse")
	const n = 4096
	data := cases.Must(dataset.New(n, slices.Repeat([]float32{2}, n), slices.Repeat([]float32{5}, n)))(t)
	e := cases.Must(conformance.Closing(t, cases.Must(eval.NewPool(cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t), 2))(t)).NewEstimator(nil, 0))(t)
	slope := make([]float32, 3)
	cases.Must(e.Estimate(t.Context(), eval.Probe{Params: []float32{-0.1, 0, 3}, Steps: []float32{0.5, 0.01}}, slope))(t)
	cases.Close(t, "the slopes", slope, []float32{2 * (4 - 25), 4 - 25, 0}, 0.05)
}

func TestStepsAreCoarseOnlyBeforeAJump(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 16))
	steps := map[string][]float32{}
	for _, act := range []string{"relu", "step"} {
		p := newRegression(t, rand.New(rand.NewPCG(r.Uint64(), 0)), parseKind(t, fmt.Sprintf("input: 9\nlayers: [{type: dense, out: 30, act: %s}, {type: dense, out: 2}]", act)), 64, regressionLoss)
		e := cases.Must(conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 1))(t)).NewEstimator(nil, 0))(t)
		steps[act] = make([]float32, 2)
		cases.Must(0, e.Calibrate(t.Context(), eval.Probe{Params: p.params, Steps: steps[act]}, 0))(t)
	}
	if max(steps["relu"][0], steps["relu"][1], steps["step"][1]) > 0.02 || steps["step"][0] < 0.08 {
		t.Errorf("got %v", steps)
	}
}

func TestEstimatesHaveTheSameBitsOnAnyWorkersAndAllocateNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 16))
	for _, text := range everyKind {
		p, want := newRegression(t, r, parseKind(t, text), 300, regressionLoss), []float32(nil)
		for _, workers := range []int{1, 3, 7} {
			e := cases.Must(conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, workers))(t)).NewEstimator(nil, 0))(t)
			probe, slope := eval.Probe{Params: p.params, Steps: make([]float32, e.Sites()), Turn: 5}, make([]float32, len(p.params))
			if allocs := cases.Allocs(1, func() {
				cases.Must(0, e.Calibrate(t.Context(), probe, 0))(t)
				cases.Must(e.Estimate(t.Context(), probe, slope))(t)
			}); allocs != 0 {
				t.Errorf("an estimate allocates %v times", allocs)
			}
			if want != nil && !slices.Equal(slope, want) {
				t.Errorf("%d workers give other bits for %s", workers, text)
			}
			want = slope
		}
	}
}

func TestAnEstimatorRefusesWhatHasNoLossForEachSample(t *testing.T) {
	averaged := newRegression(t, rand.New(rand.NewPCG(4, 16)), parseKind(t, everyKind[0]), 4, flat.Loss{Code: "average(out * y)"})
	for want, problem := range map[string]*eval.Problem{"average": averaged.Problem, "simulator": episodes(t, 1, flat.Simulator{Steps: 1, Params: one, Step: "loss = w"})} {
		if _, err := conformance.Closing(t, cases.Must(eval.NewPool(problem, 1))(t)).NewEstimator(nil, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
