// Diagonal projects the 197 tokens of an image through a ViT layer of soft-selected diagonals.
package main

import (
	"fmt"
	"log"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
)

const tokens, width = 197, 768

func main() {
	layer := flat.Diagonal{Out: 3 * width, Sparsity: 0.9}
	model, err := flat.New(flat.Shape{width}, layer)
	if err != nil {
		log.Fatal(err)
	}
	network, err := eval.NewNetwork(model)
	if err != nil {
		log.Fatal(err)
	}
	params, outputs := model.Init(1), make([]float32, tokens*layer.Out)
	copy(model.View(params, "diagonal1.V"), slices.Repeat([]float32{1}, width*layer.Out))
	network.Forward(outputs, params, slices.Repeat([]float32{1}, tokens*width))

	// With ones in V and in the input, each input adds the total weight of the diagonals.
	sum := 0.0
	for _, v := range outputs {
		sum += float64(v)
	}
	fmt.Printf("the weights of the %d diagonals add up to %.2f, and should to %d\n", layer.Out, sum/(tokens*width), layer.Kept(width))
}
