package dataset_test

import (
	"fmt"
	"log"

	"github.com/nograd-go/nograd/eval/dataset"
)

func ExampleLoad() {
	const folder = "../../testdata/cases/cnn-small/"
	data, err := dataset.Load(folder+"x.npy", folder+"y.npy")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(data.Inputs().Shape, data.Labels().Shape)
	fmt.Println(data.Head(10).Len())
	// Output:
	// [37 1 28 28] [37]
	// 10
}

func ExampleNew() {
	inputs := []float32{0, 0, 0, 1, 1, 0, 1, 1}
	xor, err := dataset.New(4, inputs, []int{0, 1, 1, 0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(xor.Len(), "samples of", xor.Inputs().Width())
	fmt.Println(xor.CheckInput([]int{3}))
	// Output:
	// 4 samples of 2
	// inputs: each sample has shape [2] (2 values); expected the model's input, of shape [3] (3 values)
}

func ExampleSet_Classes() {
	oneHot := []uint8{0, 0, 1, 1, 0, 0}
	data, err := dataset.New(2, []float32{0.5, 1.5}, oneHot)
	if err != nil {
		log.Fatal(err)
	}
	labels, soft, err := data.Classes([]int{3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(labels.Float32s(), soft)
	// Output: [2 0] false
}

func ExampleSampler() {
	sampler := dataset.NewSampler(1000)
	batch := make([]int, 4)
	for generation := range uint64(2) {
		sampler.Draw(batch, generation)
		fmt.Println(batch)
	}
	// Output:
	// [673 421 121 457]
	// [109 281 206 864]
}
