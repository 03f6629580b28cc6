package onnx_test

import (
	"fmt"
	"log"

	"github.com/nograd-go/nograd/flat/onnx"
)

func ExampleImport() {
	model, params, err := onnx.Import("testdata/images-dynamo.onnx")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Input(), "to", model.Output(), "with", len(params), "parameters")
	// Output: [2, 9, 8] to [3] with 279 parameters
}
