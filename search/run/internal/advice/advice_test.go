package advice

import (
	"math"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

func modelOf(t testing.TB, text string) source.Model {
	return source.Model{Model: cases.Must(flat.Parse([]byte(text)))(t)}
}

// levelTask has a model whose one parameter is its prediction.
func levelTask(t *testing.T, loss string, labels []float32) *source.Task {
	data := cases.Must(dataset.New(len(labels), slices.Repeat([]float32{1}, len(labels)), labels))(t)
	return cases.Must(source.NewTask(modelOf(t, "{input: [1], layers: [{type: dense, out: 1, bias: false}], loss: "+loss+"}"), data, nil))(t)
}

func TestTheBestConstantHasItsClosedForm(t *testing.T) {
	entropy := -(0.75*math.Log(0.75) + 0.25*math.Log(0.25))
	for _, test := range []struct {
		loss    string
		outputs string
		labels  []float32
		want    float64
	}{
		{"{type: mse, l2: 5}", "1", []float32{0, 0, 0, 4}, 3}, {"mae", "1", []float32{1, 1, 1, 9}, 2},
		{"binary-cross-entropy", "1", []float32{0, 0, 0, 1}, entropy}, {"cross-entropy", "3", []float32{2, 2, 2, 0}, entropy},
		{"cross-entropy", "2", []float32{0.5, 0.5, 1, 0, 1, 0, 0.5, 0.5}, entropy}, {"error-rate", "3", []float32{2, 2, 2, 0}, 0.25},
		{"{type: formula, targets: classes, code: sum(y * (logsumexp(out) - out))}", "2", []float32{1, 1, 1, 0}, entropy},
	} {
		data := cases.Must(dataset.New(4, make([]float32, 4), test.labels))(t)
		model := modelOf(t, "{input: [1], layers: [{type: dense, out: "+test.outputs+"}], loss: "+test.loss+"}")
		task := cases.Must(source.NewTask(model, data, data))(t)
		c, err := BestConstant(t.Context(), task)
		if err != nil || !(math.Abs(c.Loss-test.want) < 1e-6) || task.TestError != nil && c.TestAccuracy != 0.75 || c.TestLoss != c.Loss {
			t.Errorf("%s: got %+v and the error %v, want the loss %g", test.loss, c, err, test.want)
		}
	}
}

func TestNoiseHasTheDensityOfItsLoss(t *testing.T) {
	huber := func(x float64) float64 { return min(x, 1.5) * (x - min(x, 1.5)/2) }
	for _, test := range []struct {
		c       mcmc.Config
		noise   float64
		loss    flat.Loss
		density func(x float64) float64
	}{
		{mcmc.Config{}, 2, flat.Loss{Kind: flat.Huber, Delta: 1.5}, func(x float64) float64 { return math.Exp(-huber(x) / 4) }},
		{mcmc.Config{}, 2, flat.Loss{Kind: flat.MAE}, func(x float64) float64 { return math.Exp(-x * math.Sqrt2 / 2) }},
		{mcmc.Config{Beta: 9, LogLoss: true}, 0, flat.Loss{Kind: flat.MAE}, func(x float64) float64 { return math.Pow(9+x, -10) }},
	} {
		beyond := func(from float64) (mass float64) {
			for x := from + 0.005; x < 100; x += 0.01 {
				mass += test.density(x)
			}
			return mass
		}
		for _, p := range []float64{0.02, 0.45} {
			cases.Close(t, test.loss.Kind.String(), []float64{beyond(-noiseQuantile(test.loss, test.c, test.noise)(p)) / beyond(0) / 2}, []float64{p}, 1e-3)
		}
	}
}

func TestOutputsThatAreNotInTheTargetsUnitsKeepTheirOwn(t *testing.T) {
	if u := findUnits(levelTask(t, "{type: formula, code: exp(out) - y * out}", []float32{20, 30, 50}), nil); u.scale[0] > 5 {
		t.Errorf("the logarithm of a rate has the scale %g", u.scale[0])
	}
}

func TestAMeanAndTheLogarithmOfADeviationHaveTheirOwnUnits(t *testing.T) {
	model := modelOf(t, `{input: [1], layers: [{type: dense, out: 2}], loss: {type: formula, targets: 1, code: "out[1] + ((y - out[0]) / exp(out[1]))**2 / 2"}}`)
	data := cases.Must(dataset.New(2, []float32{-1, 1}, []float32{2e5, 4e5}))(t)
	if u := findUnits(cases.Must(source.NewTask(model, data, nil))(t), nil); !slices.Equal(u.centre, []float32{0, 0, 3e5, float32(math.Log(1e5))}) {
		t.Errorf("got %v", u)
	}
}
