package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/newfolder"
	"github.com/nograd-go/nograd/search/run"
)

type convertCommand struct {
	In  string `arg:"" help:"A .npy vector, a .safetensors file, or an .onnx model."`
	Out string `arg:"" help:"A .npy, .safetensors or .onnx file; from an ONNX model, a new folder."`

	Model string `placeholder:"MODEL" help:"The model file that the weights belong to."`
	weightsFlags
	ToLayout layout `placeholder:"torch|flux" help:"The order of the vector that is written."`
	Like     string `placeholder:"FILE.safetensors" help:"Give the written tensors the names that they have in this file."`
	Dtype    string `placeholder:"TYPE" help:"The type of the written tensors: F32 (the default), F64, F16 or BF16."`
	OutModel string `placeholder:"MODEL" help:"Also write the model, with the batch norms' running statistics from IN."`
	Loss     string `placeholder:"NAME" help:"The loss to give an ONNX model, such as cross-entropy."`
	Tie      bool   `help:"Keep a tensor that several layers of an ONNX model use as one parameter, not a copy for each."`
	States   string `placeholder:"IN=OUT,...|none" help:"The inputs of an ONNX model that are recurrent states, each with the output that it takes (default: found from the graph)."`
	FromRun  string `name:"run" placeholder:"RUN|none" help:"Put this run's standardization into an ONNX model (default: the run that holds IN)."`
	Member   *int   `placeholder:"N" help:"The row of IN to write as an ONNX model, from 0."`
	Force    bool   `help:"Replace output files that exist."`
}

func (*convertCommand) Help() string {
	return `An ONNX model becomes OUT/model.yaml and OUT/params.npy. A vector and its model's layers become an ONNX model.

Example:

	nograd convert net.onnx net --loss cross-entropy
	nograd convert run/best.npy policy.onnx
	nograd convert run/best.npy best.safetensors --model run/model.yaml --like start.safetensors`
}

func (c *convertCommand) Run(ctx context.Context, con *console) error {
	if hasExtension(c.In, ".onnx") {
		if *c != (convertCommand{In: c.In, Out: c.Out, Loss: c.Loss, Tie: c.Tie, States: c.States}) {
			return errors.New("an ONNX model takes no flags but --loss, --tie and --states")
		}
		return c.importONNX(con)
	}
	if hasExtension(c.Out, ".onnx") {
		return c.exportONNX(ctx, con)
	}
	tensors := hasExtension(c.Out, ".safetensors")
	switch {
	case c.Model == "" && (hasExtension(c.In, ".pt") || hasExtension(c.In, ".pth")):
		return fmt.Errorf("%s: is PyTorch's own format; export the module with torch.onnx.export, or its state_dict with safetensors.torch.save_file", c.In)
	case c.Model == "":
		return errors.New("--model is missing; expected the model file that the weights belong to, or an .onnx file to convert")
	case c.Loss+c.States+c.FromRun != "" || c.Tie || c.Member != nil:
		return errors.New("--loss, --tie, --states, --run and --member are only for ONNX models")
	case c.OutModel != "" && filepath.Clean(c.OutModel) == filepath.Clean(c.Out):
		return fmt.Errorf("%s: is named for both the weights and --out-model; expected two files", c.Out)
	case !tensors && !hasExtension(c.Out, ".npy"):
		return fmt.Errorf("%s: expected a name that ends in .npy, .safetensors or .onnx", c.Out)
	case tensors && c.ToLayout.flux:
		return errors.New("--to-layout flux is only for a .npy file")
	case !tensors && c.Like+c.Dtype != "":
		return errors.New("--like and --dtype are only for writing a .safetensors file")
	}
	out, outModel := outputFlags{Out: c.Out, Force: c.Force}, outputFlags{Out: c.OutModel, Force: c.Force}
	err := out.checkOutput()
	if err == nil && c.OutModel != "" {
		err = outModel.checkOutput()
	}
	if err != nil {
		return err
	}
	model, rows, names, err := c.read(tensors, con.in)
	if err != nil {
		return err
	}
	err = out.writeOutput(ctx, func(_ context.Context, w io.Writer) error {
		if tensors {
			return weights.Write(w, model, rows.Row(0), names, weights.DType(strings.ToUpper(c.Dtype)))
		}
		return c.writeVectors(w, model, rows)
	})
	if err != nil || c.OutModel == "" {
		return err
	}
	return outModel.writeOutput(ctx, func(_ context.Context, w io.Writer) error { return writeModel(w, model) })
}

// read returns the vectors, the model that they belong to, and the names for their tensors.
func (c *convertCommand) read(tensors bool, stdin io.Reader) (_ *flat.Model, rows *eval.Rows, names weights.Names, err error) {
	model, err := run.LoadModel(c.Model)
	if err != nil {
		return nil, nil, nil, err
	}
	source, dict := paramsFlags{c.In, weightsFlags{Layout: c.Layout}}, weights.StateDict{Model: model.Model}
	switch {
	case isSafetensors(c.In):
		if dict, err = c.readStateDict(c.In, model); err == nil {
			rows, names = eval.NewRows(1, model.Len(), dict.Params), dict.Names
		}
		if err == nil && dict.Model != model.Model && !tensors && c.OutModel == "" {
			err = fmt.Errorf("%s: has running statistics that %s lacks, and a vector cannot hold them; add --out-model NEW.yaml", c.In, c.Model)
		}
	case tensors || c.In == "-":
		var vector []float32
		if _, vector, err = source.readVector(model, stdin); err == nil {
			rows = eval.NewRows(1, len(vector), vector)
			names, err = c.readNames()
		}
	default:
		_, rows, err = source.readRows(model)
	}
	if err == nil && c.Like != "" {
		var like weights.StateDict
		like, err = weightsFlags{Names: c.Names}.readStateDict(c.Like, run.Model{Model: dict.Model, Name: c.Model})
		if names = like.Names; err == nil && like.Model != dict.Model && !isSafetensors(c.In) {
			err = fmt.Errorf("%s: has other running statistics than %s; expected the model that the vector was trained in, such as RUN/model.yaml", c.Like, c.Model)
		}
	}
	return dict.Model, rows, names, err
}

func (c *convertCommand) writeVectors(w io.Writer, model *flat.Model, rows *eval.Rows) (err error) {
	shape := []int{rows.Len(), rows.Dim()}
	if rows.Len() == 1 {
		shape = shape[1:]
	}
	if c.ToLayout.flux {
		rows, err = mapRows(rows, func(row []float32) ([]float32, error) { return weights.ToFlux(model, row) })
	}
	if err == nil {
		err = array.WriteHeader[float32](w, shape)
	}
	for i := 0; err == nil && i < rows.Len(); i++ {
		err = array.WriteData(w, rows.Row(i))
	}
	return err
}

func writeModel(w io.Writer, model *flat.Model) error {
	text, err := model.MarshalText()
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func (c *convertCommand) importONNX(con *console) (err error) {
	if hasExtension(c.Out, ".onnx") {
		return fmt.Errorf("%s: would be a folder; expected a name that does not end in .onnx", c.Out)
	}
	if err := checkFolder(c.Out); err != nil {
		return err
	}
	var loss flat.Loss
	if c.Loss != "" {
		if loss.Kind, err = flat.ParseLossKind(c.Loss); err != nil {
			return err
		}
	}
	result, err := onnx.Options{Loss: loss, Tie: c.Tie, States: strings.FieldsFunc(c.States, func(r rune) bool { return r == ',' })}.Import(c.In)
	if err != nil {
		return err
	}
	model, params := result.Model, result.Params
	err = newfolder.Write(c.Out, map[string]func(io.Writer) error{
		run.ModelFile: func(w io.Writer) error { return writeModel(w, model) },
		"params.npy":  func(w io.Writer) error { return array.Write(w, []int{len(params)}, params) },
	})
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		con.note("%s", note)
	}
	con.noteAll(run.Model{Model: model, Name: filepath.Join(c.Out, run.ModelFile)}.Doubts())
	if c.Loss == "" {
		con.note("%s names no loss; add a line such as `loss: cross-entropy` before you evaluate or train it", filepath.Join(c.Out, run.ModelFile))
	}
	return nil
}
