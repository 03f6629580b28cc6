package cli

import "github.com/nograd-go/nograd/search/run"

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}

func (a modelArgument) loadModel() (run.Model, error) { return run.LoadModel(a.Model) }

// loadForData is loadModel for a command that needs --data, unless the model has a simulator.
func (a modelArgument) loadForData(con *console) (run.Model, error) {
	model, err := a.loadModel()
	if err != nil {
		return model, err
	}
	if _, simulates := model.Simulator(); !simulates && !con.gave("--data") {
		err = errNoData
	}
	return model, err
}
