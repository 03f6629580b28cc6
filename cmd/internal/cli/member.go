package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/run"
)

// memberFlags name one vector of a front or an archive, or any other vectors.
type memberFlags struct {
	paramsFlags
	Member *int `placeholder:"N" help:"One row of --params, from 0 (default file: the members.npy of --run)."`
}

// defaultParams takes a run's result, or its members if one of those is asked for.
func (f *memberFlags) defaultParams(earlier *run.Folder) {
	switch {
	case f.Params != "" || earlier == nil:
	case f.Member != nil:
		f.Params = earlier.File(run.MembersFile)
	default:
		f.Params = earlier.Result()
	}
}

// readChosen returns the member, or else what read gives. The members of a search are rivals, so they make no ensemble.
func (f *memberFlags) readChosen(model run.Model, stdin io.Reader, read func(run.Model, io.Reader) (run.Model, *eval.Rows, error)) (run.Model, *eval.Rows, error) {
	if f.Member == nil && filepath.Base(f.Params) == run.MembersFile {
		return model, nil, fmt.Errorf("%s: holds the members of a front or an archive; choose one with --member, by its number in members.csv", f.Params)
	}
	if f.Member == nil {
		return read(model, stdin)
	}
	model, rows, err := f.readEnsemble(model, stdin)
	if err != nil {
		return model, nil, err
	}
	if *f.Member < 0 || *f.Member >= rows.Len() {
		return model, nil, fmt.Errorf("--member is %d; expected 0 to %d, a row of %s", *f.Member, rows.Len()-1, f.Params)
	}
	return model, eval.NewRows(1, rows.Dim(), rows.Row(*f.Member)), nil
}
