package run_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

// The folder is that of "nograd search net.yaml --data table.csv --target kind --standardize".
// New rows are in the table's own units: the run knows how it scaled them.
func ExampleFolder_Predict() {
	folder, err := run.Open("testdata/stored/v1/cmaes")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := dataset.Unlabelled(2, []float32{
		2.5, 6.0, // width and height
		4.6, 3.2,
	})
	if err != nil {
		log.Fatal(err)
	}
	logits, err := folder.Predict(context.Background(), run.Source{Samples: rows})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", logits)
	fmt.Println(folder.Preparation().Table.Classes)
	// Output:
	// [1.90 -3.08 -2.45 2.81]
	// [ash elm]
}

// This does what the command does, and nograd resume could go on with the folder.
func ExampleNewSearch() {
	path, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(path) }()
	model, err := run.LoadModel("testdata/stored/v1/cmaes/model.yaml")
	if err != nil {
		log.Fatal(err)
	}
	task, err := run.Source{Files: run.Files{Data: "testdata/stored/v1/table.csv"}, Targets: []string{"kind"}, Standardize: true}.Task(model)
	if err != nil {
		log.Fatal(err)
	}
	s, err := run.NewSearch(path, task, nil, search.Config{Algorithm: "snes"}, run.SearchOptions{Limits: run.Limits{Evals: 2000}})
	if err != nil {
		log.Fatal(err)
	}
	summary, err := s.Run(context.Background(), run.Hooks{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("loss %.2f, where a constant has %.2f\n", summary.Loss, *summary.ConstantLoss)
	// Output: loss 0.26, where a constant has 0.69
}
