package cli

import "github.com/nograd-go/nograd/search/run"

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}

func (a modelArgument) loadModel() (run.Model, error) { return run.LoadModel(a.Model) }
