package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nograd-go/nograd/search/run"
)

// exportONNX takes the model and the preparation of inputs from the run that holds the vector, unless flags name others.
func (c *convertCommand) exportONNX(ctx context.Context, con *console) error {
	if c.ToLayout.flux || c.Like+c.Dtype+c.OutModel+c.Loss+c.States != "" || c.Tie {
		return errors.New("writing an ONNX model takes only --model, --run, --member, --layout, --names and --force")
	}
	out, data, vector := outputFlags{Out: c.Out, Force: c.Force}, dataFlags{FromRun: c.FromRun}, memberFlags{paramsFlags{c.In, c.weightsFlags}, c.Member}
	if err := out.checkOutput(); err != nil {
		return err
	}
	model, err := data.loadModelOrRun(c.Model, &vector, run.LoadModel)
	if err != nil {
		return err
	}
	model, rows, err := vector.readChosen(model, con.in, vector.readEnsemble)
	if err != nil {
		return err
	}
	if rows.Len() > 1 {
		return fmt.Errorf("%s: holds %d vectors, and an ONNX model has one; choose it with --member", c.In, rows.Len())
	}
	var notes []string
	err = out.writeOutput(ctx, func(_ context.Context, w io.Writer) (err error) {
		notes, err = run.Export(w, model, data.source.Like, rows.Row(0))
		return err
	})
	if err != nil {
		return err
	}
	repeatDoubt(con, data.earlier)
	if p := data.source.Like; !model.IsSimulator() {
		announce(con, data.earlier, p)
	}
	for _, note := range notes {
		con.note("%s", note)
	}
	return nil
}
