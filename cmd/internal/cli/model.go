package cli

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}
