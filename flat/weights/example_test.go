package weights_test

import (
	"fmt"
	"log"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/weights"
)

// Flux keeps a matrix by columns.
func ExampleFromFlux() {
	model, err := flat.New(flat.Shape{3}, flat.Dense{Out: 2})
	if err != nil {
		log.Fatal(err)
	}
	params, err := weights.FromFlux(model, []float32{11, 21, 12, 22, 13, 23, 1, 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.View(params, "dense1.weight"), model.View(params, "dense1.bias"))
	// Output: [11 12 13 21 22 23] [1 2]
}
