package flat_test

import (
	"fmt"
	"log"

	"github.com/nograd-go/nograd/flat"
)

func Example() {
	model, err := flat.New(flat.Shape{1, 28, 28},
		flat.Conv{Out: 16, Kernel: 5, Act: flat.ReLU}, flat.MaxPool{Kernel: 2},
		flat.Flatten{}, flat.Dense{Out: 10})
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range model.Tensors() {
		fmt.Println(t.Name, t.Shape, "at", t.Offset)
	}

	params := model.Init(1)
	model.View(params, "conv1.bias")[0] = 0.5
	fmt.Println(len(params), params[400])
	// Output:
	// conv1.weight [16, 1, 5, 5] at 0
	// conv1.bias [16] at 400
	// dense1.weight [10, 2304] at 416
	// dense1.bias [10] at 23456
	// 23466 0.5
}

func ExampleParse() {
	model, err := flat.Parse([]byte(`
input: [4]
layers:
  - {type: dense, out: 32, act: tanh}
  - {type: dense, out: 3, name: head}
loss: cross-entropy
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range model.Nodes() {
		fmt.Println(n.Name, n.In, n.Out, n.MultiplyAdds())
	}
	fmt.Println(model.Loss().Kind)
	// Output:
	// dense1 [4] [32] 128
	// head [32] [3] 96
	// cross-entropy
}

func ExampleModel_MarshalText() {
	model, err := flat.New(flat.Shape{2, 9, 12},
		flat.Conv{Out: 5, Stride: 2, Axes: []flat.Window{{Kernel: 3, Pad: 1}, {Kernel: 2}}})
	if err != nil {
		log.Fatal(err)
	}
	model, err = model.WithLoss(flat.Loss{Kind: flat.MSE, L2: 1e-5})
	if err != nil {
		log.Fatal(err)
	}
	text, err := model.MarshalText()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", text)
	// Output:
	// input: [2, 9, 12]
	// layers:
	//   - {type: conv, out: 5, kernel: [3, 2], stride: 2, pad: [1, 0]}
	// loss: {type: mse, l2: 1.0e-05}
}
