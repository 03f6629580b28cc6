package run

import (
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// "go doc -all ./search/run/internal/source" lists the fields and methods of these types.
type (
	// A Model is a [flat.Model] with a Name for messages, usually its file. Its method Problem is
	// [eval.NewProblem] with errors that name the model, and Doubts returns warnings of what is legal, but seldom meant.
	Model = source.Model

	// Files name the inputs and labels, and perhaps held-out ones: Data, Labels, TestData and TestLabels.
	Files = source.Files

	// A Source says where samples are, and how to read them. It has Files, or else Samples and TestSamples in
	// memory, and a field for each flag of docs/data.md, such as Targets, Holdout and Standardize. Its method
	// Task(model) reads the data, and LoadModel(path, labelled) reads a model file that may say "input: auto".
	Source = source.Source

	// A Preparation is how files became samples: a table's columns and classes, the order of channels, and the scaling.
	// A run keeps it, since its vectors are of no use on data prepared otherwise. A Source takes one as Like.
	Preparation = source.Preparation

	// A Task is what a run works on. That is a Model with its problems Train and Test, from a [Source] or
	// from [NewTask]. Or it is any function, such as one from [eval.Func]: &Task{Func: evaluator}.
	// Its Notes say what reading the files did that their owner may not expect.
	Task = source.Task
)

// LoadModel reads a model file, of which a run will keep a copy with its comments.
func LoadModel(path string) (Model, error) { return source.LoadModel(path) }

// NewTask returns the task of data that is in memory. The test set is nil if nothing is held out.
func NewTask(model Model, train, test *dataset.Set) (*Task, error) {
	return source.NewTask(model, train, test)
}
