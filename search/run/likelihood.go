package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// chainConfig reads the settings of a sampler's run.
func (f *Folder) chainConfig() (ChainConfig, error) {
	r := Request{Kind: f.Kind()}
	err := f.dir.LoadJSON(folder.SettingsFile, r.settings(new(folder.Header)))
	return r.Chains, err
}

// LogLikelihood returns that of each training sample under each draw of a posterior, as chains × draws × samples. It
// is what cross-validation by importance sampling needs. The task must be the run's own; nil stands for [Folder.Task].
func (f *Folder) LogLikelihood(ctx context.Context, task *Task) (out dataset.Array, err error) {
	c, err := f.chainConfig()
	switch {
	case err != nil:
		return out, err
	case !c.Posterior:
		return out, fmt.Errorf("%s: is no posterior, so its loss is no likelihood", f.dir)
	case task == nil:
		if task, err = f.Task(Files{}); err == nil {
			defer task.Unmap()
		}
	default:
		origin := f.header.Origin
		task = origin.Follow(task)
		err = cmp.Or(f.checkModel(task), origin.Adopt(task))
	}
	if err != nil {
		return out, err
	}
	draws, err := array.Read(f.Result())
	if err != nil {
		return out, err
	}
	out.Shape = []int{draws.Shape[0], draws.Shape[1], task.Samples()}
	if err := memory.Check("the log-likelihood", 8*float64(out.Shape[0]*out.Shape[1])*float64(task.Samples())); err != nil {
		return out, err
	}
	out.Floats, err = advice.Pointwise(ctx, task, c.Config, c.Noise, eval.NewRows(out.Shape[0]*out.Shape[1], task.Dim(), draws.Floats))
	return out, err
}
