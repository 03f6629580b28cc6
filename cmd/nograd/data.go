package main

import (
	"errors"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/plan"
)

// inputFlags name samples.
type inputFlags struct {
	Data  string `group:"Data" required:"" placeholder:"X" help:"The inputs, samples first: .npy or IDX, plain or gzipped."`
	Limit count  `group:"Data" placeholder:"N" help:"Take only the first N samples of --data."`
}

// open is the one reader of data files. An empty path of labels means none.
func (f inputFlags) open(labels string) (*dataset.Set, error) {
	if f.Data == "" {
		return nil, errors.New("--data is empty; expected a file")
	}
	data, err := dataset.Load(f.Data, labels)
	if err == nil && f.Limit > 0 {
		data = data.Head(int(f.Limit))
	}
	return data, err
}

// dataFlags name samples with their labels, and perhaps held-out ones.
type dataFlags struct {
	inputFlags
	Labels     string `group:"Data" required:"" placeholder:"Y" help:"The labels: classes, probabilities or targets."`
	TestData   string `group:"Data" and:"test" placeholder:"X" help:"Held-out inputs, for a test loss and accuracy."`
	TestLabels string `group:"Data" and:"test" placeholder:"Y" help:"Their labels."`
}

// A task is a model's problem on its training data, and those that score it on held-out data.
type task struct {
	train     *eval.Problem
	test      *eval.Problem // nil without held-out data
	testError *eval.Problem // nil unless that has classes for labels
}

func (f dataFlags) loadTask(model namedModel) (task, error) {
	switch {
	case f.Labels == "":
		return task{}, errors.New("--labels is empty; expected a file")
	case (f.TestData == "") != (f.TestLabels == ""):
		return task{}, errors.New("--test-data or --test-labels is empty; expected a file for each")
	}
	train, err := f.open(f.Labels)
	if err != nil {
		return task{}, err
	}
	var test *dataset.Set
	if f.TestData != "" {
		if test, err = (inputFlags{Data: f.TestData}).open(f.TestLabels); err != nil {
			return task{}, err
		}
	}
	return newTask(model, train, test)
}

// newTask takes a nil test set if nothing is held out.
func newTask(model namedModel, train, test *dataset.Set) (t task, err error) {
	if t.train, err = model.problem(train, flat.Loss{}); err != nil || test == nil {
		return t, err
	}
	if t.test, err = model.problem(test, flat.Loss{}); err != nil || !plan.Classifies(model.Loss().Kind) {
		return t, err
	}
	if _, soft, err := t.test.Data().Classes(model.Output()); err != nil || soft {
		return t, err
	}
	t.testError, err = model.problem(t.test.Data(), flat.Loss{Kind: flat.ErrorRate})
	return t, err
}
