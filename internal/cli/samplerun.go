package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nograd-go/nograd/search/mcmc"
)

// The files that only a sampler has.
const (
	drawsFile = "draws.npy"
	lossFile  = "loss.npy"
	traceFile = "trace.png"
)

// A sampleRun is a sampler, new or resumed, whose folder holds its model and checkpoint.
type sampleRun struct {
	folder   *runFolder
	settings sampleSettings
	sampler  *mcmc.Sampler
}

func (r sampleRun) draws() series[float32] {
	params, _ := r.sampler.State(0)
	return series[float32]{r.folder, drawsFile, r.sampler.Config().Chains, []int{len(params)}}
}

func (r sampleRun) losses() series[float64] {
	return series[float64]{r.folder, lossFile, r.sampler.Config().Chains, nil}
}

// run samples to the end or to Ctrl-C, and then writes the results. After a failure it leaves the spools.
func (r sampleRun) run(ctx context.Context, con *console, e evaluators) error {
	spools, err := r.begin()
	if err != nil {
		r.folder.abandon()
		return err
	}
	defer spools.close()
	if err = r.advance(ctx, con, e, spools); errors.Is(err, context.Canceled) {
		err = nil
	} else if err != nil && r.sampler.Steps() == 0 { // The start was refused.
		spools.close()
		r.folder.abandon()
		return err
	}
	if err == nil {
		err = spools.assemble(r.sampler.Draws())
	}
	var summary sampleSummary
	if err == nil {
		summary, err = r.summarise(ctx, e)
	}
	if err == nil {
		err = r.saveTrace()
	}
	if err == nil {
		err = r.folder.saveJSON(summaryFile, summary)
	}
	if err != nil {
		return fmt.Errorf("%w; nograd resume %s goes on from the last checkpoint", err, r.folder.path)
	}
	return r.report(con, summary)
}

// begin removes an earlier summary before the settings change, or a kill
// between the two would make an extended run look finished.
func (r sampleRun) begin() (*drawSpools, error) {
	if err := r.checkRoom(); err != nil {
		return nil, err
	}
	draws, err := r.draws().spool(r.sampler.Draws())
	if err != nil {
		return nil, err
	}
	losses, err := r.losses().spool(r.sampler.Draws())
	if err != nil {
		draws.close()
		return nil, err
	}
	s := &drawSpools{draws, losses, make([]float64, draws.chains)}
	if err = r.folder.remove(summaryFile); err == nil {
		err = r.folder.saveJSON(settingsFile, r.settings)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// checkRoom refuses a run that would fill the disk. The peak is in assembly,
// when the draws still to come and a new copy of all of them are there together.
func (r sampleRun) checkRoom() error {
	total, each := r.settings.Steps/r.sampler.Config().Thin, float64(r.draws().stepBytes()+r.losses().stepBytes())
	need := float64(2*total-r.sampler.Draws()) * each
	if free, known := freeBytes(r.folder.path); known && need > free {
		return fmt.Errorf("%s: the draws take %s, and need %s free while they are assembled, but the disk has %s; expected a larger --thin, or fewer --steps",
			r.folder.path, roughSize(float64(total)*each), roughSize(need), roughSize(free))
	}
	return nil
}

// advance is [mcmc.Run], with a progress bar if messages go to a terminal.
func (r sampleRun) advance(ctx context.Context, con *console, e evaluators, spools *drawSpools) error {
	options := mcmc.Options{
		Steps: r.settings.Steps, OnDraw: spools.add, BeforeCheckpoint: spools.sync,
		Checkpoint: r.folder.file(checkpointFile), CheckpointEvery: time.Duration(r.settings.CheckpointEvery),
	}
	if bar := newProgressBar(con.err, e.train); bar != nil {
		defer bar.close()
		total, scorer, test := r.sampler.Config().Warmup+r.settings.Steps, e.newScorer(), unscored
		options.OnStep = func(s *mcmc.Sampler) (err error) {
			params, loss := s.State(0)
			if e.test != nil && s.Steps()%(total/25+1) == 0 {
				test, err = scorer.score(ctx, params[:e.train.Dim()])
			}
			bar.update(float64(s.Steps())/float64(total), s.Evals(), s.Elapsed(), loss, test)
			return err
		}
	}
	return mcmc.Run(ctx, e.train, r.sampler, options)
}

// finished returns the summary, if the chains came to their end and all the results are there.
func (r sampleRun) finished() (summary sampleSummary, ok bool) {
	ok = r.folder.loadJSON(summaryFile, &summary) == nil && summary.Reason == reasonSteps && summary.Steps == r.settings.Steps &&
		r.folder.holds(drawsFile) && r.folder.holds(lossFile) && r.folder.holds(traceFile)
	return summary, ok
}

func (r sampleRun) report(con *console, summary sampleSummary) error {
	if summary.Reason == reasonInterrupted {
		return fmt.Errorf("%w after %s steps; %s holds %s draws of each chain, and nograd resume %s goes on",
			errInterrupted, grouped(r.sampler.Steps()), r.folder.file(drawsFile), grouped(summary.Draws), r.folder.path)
	}
	report := summary.table()
	report.add("draws", fmt.Sprintf("%s chains × %s, in %s", grouped(summary.Chains), grouped(summary.Draws), r.folder.file(drawsFile)))
	if err := report.write(con.out); err != nil {
		return err
	}
	if summary.Warning != "" {
		con.note("warning: judging by the loss, %s; see %s, and extend the run with nograd resume --steps", summary.Warning, r.folder.file(traceFile))
	}
	return nil
}

// drawSpools take a sampler's draws and their losses.
type drawSpools struct {
	draws  *spool[float32]
	losses *spool[float64]
	latest []float64 // each chain's loss
}

// add allocates nothing.
func (d *drawSpools) add(s *mcmc.Sampler) error {
	for chain := range d.latest {
		params, loss := s.State(chain)
		if err := d.draws.add(params); err != nil {
			return err
		}
		d.latest[chain] = loss
	}
	return d.losses.add(d.latest)
}

func (d *drawSpools) sync() error { return cmp.Or(d.draws.sync(), d.losses.sync()) }

func (d *drawSpools) assemble(draws int64) error {
	if err := d.draws.assemble(draws); err != nil {
		return err
	}
	return d.losses.assemble(draws)
}

func (d *drawSpools) close() {
	d.draws.close()
	d.losses.close()
}
