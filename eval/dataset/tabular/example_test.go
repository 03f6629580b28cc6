package tabular_test

import (
	"fmt"
	"log"

	"github.com/nograd-go/nograd/eval/dataset/tabular"
)

// The test file has other separators, another order of columns, and only one of the classes.
func ExampleLoad() {
	train, schema, err := tabular.Load("testdata/train.csv", tabular.Options{Targets: []string{"species"}, Drop: []string{"id"}})
	if err != nil {
		log.Fatal(err)
	}
	test, _, err := tabular.Load("testdata/test.csv", tabular.Options{Like: schema})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(schema.Inputs(), schema.Classes)
	fmt.Println(train.Inputs().Floats, train.Labels().Floats)
	fmt.Println(test.Inputs().Floats, test.Labels().Floats)
	// Output:
	// [length width] [setosa virginica]
	// [6.3 3.3 5.1 3.5] [1 0]
	// [5.8 2.7] [1]
}
