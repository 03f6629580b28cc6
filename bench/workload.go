package bench

import (
	"embed"
	"fmt"

	"github.com/nograd-go/nograd/flat"
)

//go:embed models/*.yaml
var models embed.FS

// A Workload is a standard model, with the number of samples or episodes that it is timed on.
type Workload struct {
	Name    string
	Model   *flat.Model
	Samples int
}

// Workloads returns the standard workloads.
func Workloads() []Workload {
	return []Workload{
		standard("cnn-small", 2048),
		standard("lenet5", 2048),
		standard("mlp-mnist", 2048),
		standard("mlp-tiny", 10_000),
		standard("sympnet", 628),
		standard("wide-bytes", 4096),
		standard("sympnet-formula", 628),
		standard("gru-small", 512),
		standard("transformer-tiny", 512),
		standard("swingup", 16),
	}
}

// standard panics on an error, which only a fault in the embedded files can cause.
func standard(name string, samples int) Workload {
	text, err := models.ReadFile("models/" + name + ".yaml")
	if err != nil {
		panic(err)
	}
	model, err := flat.Parse(text)
	if err != nil {
		panic(fmt.Errorf("%s: %w", name, err))
	}
	return Workload{Name: name, Model: model, Samples: samples}
}
