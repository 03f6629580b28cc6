package cli

import (
	"errors"
	"fmt"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

// inputFlags name samples, and say how to read them.
type inputFlags struct {
	Data         string `group:"Data" required:"" placeholder:"X" help:"The inputs, samples first: CSV or TSV, .npy, FILE.npz:KEY, IDX, or a CIFAR-10 .bin."`
	Limit        count  `group:"Data" placeholder:"N" help:"Take only the first N samples of --data."`
	ChannelsLast bool   `group:"Data" help:"The inputs have their channels last, as in [samples, 32, 32, 3]."`
	FromRun      string `group:"Data" name:"run" placeholder:"RUN|none" help:"Use this run's columns, classes and standardization (default: the run that holds --params)."`
	tableFlags
}

// dataFlags name samples with their labels, and perhaps held-out ones.
type dataFlags struct {
	inputFlags
	Labels      string   `group:"Data" xor:"labels" placeholder:"Y" help:"The labels: classes, probabilities or targets. A table takes --target instead."`
	TestData    string   `group:"Data" xor:"test" placeholder:"X" help:"Held-out inputs, for a test loss and accuracy."`
	TestLabels  string   `group:"Data" placeholder:"Y" help:"Their labels, unless that file holds them."`
	Holdout     fraction `group:"Data" xor:"test" placeholder:"F" help:"Hold out this share of --data, such as 0.2, chosen by --seed."`
	Standardize bool     `group:"Data" help:"Scale each input to mean 0 and deviation 1 over the training samples."`
}

// A task is a model's problem on its training data, and those that score it on held-out data.
type task struct {
	train       *eval.Problem
	test        *eval.Problem // nil without held-out data
	testError   *eval.Problem // nil unless that has classes for labels
	preparation preparation
}

// loadTask takes --params, which may lie in a run folder, and --seed.
func (f dataFlags) loadTask(con *console, model namedModel, params string, seed uint64) (task, error) {
	earlier, err := f.earlierRun(params)
	if err != nil {
		return task{}, err
	}
	p := f.newPreparation(earlier)
	if f.Holdout > 0 {
		p.Holdout = holdout{float64(f.Holdout), seed}
	}
	t, err := f.prepareTask(model, p)
	if err == nil {
		earlier.announce(con, t.preparation)
	}
	return t, err
}

func (f dataFlags) prepareTask(model namedModel, p preparation) (task, error) {
	if f.TestData == "" && f.TestLabels != "" {
		return task{}, errors.New("--test-labels comes without --test-data; expected both")
	}
	train, err := f.open(model, &p, f.Labels, true)
	if err != nil {
		return task{}, err
	}
	if !train.HasLabels() {
		return task{}, fmt.Errorf("%s: comes without labels; expected --labels or, for a table, --target", f.Data)
	}
	test, err := f.openTest(model, p)
	if err == nil && p.Holdout.Share > 0 {
		train, test, err = train.Split(p.Holdout.Share, p.Holdout.Seed)
	}
	if err != nil {
		return task{}, err
	}
	if f.Standardize && p.Scaling == nil {
		p.Scaling = new(train.Scaling())
	}
	if train, err = p.standardize(train); err != nil {
		return task{}, err
	}
	if test, err = p.standardize(test); err != nil {
		return task{}, err
	}
	t, err := newTask(model, train, test)
	t.preparation = p
	return t, err
}

// openTest reads --test-data as the training data was read, or returns nil.
func (f dataFlags) openTest(model namedModel, p preparation) (*dataset.Set, error) {
	if f.TestData == "" {
		return nil, nil
	}
	test, err := inputFlags{Data: f.TestData, ChannelsLast: f.ChannelsLast}.open(model, &p, f.TestLabels, true)
	if err == nil && !test.HasLabels() {
		err = fmt.Errorf("%s: comes without labels; expected --test-labels", f.TestData)
	}
	return test, err
}

// newTask takes a nil test set if nothing is held out.
func newTask(model namedModel, train, test *dataset.Set) (t task, err error) {
	if t.train, err = model.problem(train, flat.Loss{}); err != nil || test == nil {
		return t, err
	}
	axis, classifies := model.ClassAxis()
	if t.test, err = model.problem(test, flat.Loss{}); err != nil || !classifies || t.test.Data().Labels().Width() != model.Labels().Size() {
		return t, err // Only class numbers have an error rate.
	}
	errorRate := flat.Loss{Kind: flat.ErrorRate}
	if axis > 0 {
		errorRate = flat.Loss{Classes: true, Code: "abs(sign(argmax(out, -1) - argmax(y, -1)))"}
	}
	t.testError, err = model.problem(t.test.Data(), errorRate)
	return t, err
}
