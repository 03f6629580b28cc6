package capi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nograd-go/nograd/search/run"
)

// The states of nograd.h.
const (
	running = iota
	asking
	done
)

// A job is work in the background, and then its results.
type job struct {
	ctx     context.Context
	cancel  func()
	done    chan struct{}
	err     error  // once done
	release func() // lets go of the data when the work ends

	asked chan struct{}  // has a value from when there is a question until the host has noticed
	told  chan []float64 // a row for each member: its loss, and perhaps its metrics

	sync.Mutex
	question            Array    // the population whose losses the host owes, or none
	objectives, metrics []string // of the host's function: as the run names them, and as its answers have
	progress            run.Progress
	notes               []string
	fields              map[string]any
	arrays              map[string]func() (Array, error)
	result              *result // or nil
	temporary           string  // a folder to remove
}

func newJob() *job {
	return &job{
		done: make(chan struct{}), asked: make(chan struct{}, 1), told: make(chan []float64, 1),
		release: func() {}, notes: []string{}, fields: map[string]any{}, arrays: map[string]func() (Array, error){},
	}
}

// on keeps a problem's data valid until the job's work ends. The caller must hold the problem, and must start the job.
func (j *job) on(p *problem) *job {
	p.others.Add(1)
	j.release = p.release
	return j
}

func (j *job) start(work func(context.Context) error) *job {
	j.ctx, j.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(j.done)
		defer j.release()
		if err := Guard(func() error { return work(j.ctx) }); err != nil {
			j.err = statusError{failed, err}
		}
	}()
	return j
}

func (j *job) close() error {
	j.cancel()
	<-j.done
	return os.RemoveAll(j.temporary)
}

func (j *job) note(message error) {
	j.Lock()
	defer j.Unlock()
	j.notes = append(j.notes, spell(message))
}

func (j *job) report(p run.Progress) {
	j.Lock()
	defer j.Unlock()
	j.progress = p
}

// set gives the job a field. An array that takes time to make may come as a function.
func (j *job) set(name string, value any) {
	j.Lock()
	defer j.Unlock()
	switch value := value.(type) {
	case Array:
		j.arrays[name] = func() (Array, error) { return value, nil }
	case func() (Array, error):
		j.arrays[name] = value
	case *result:
		j.result = value
	default:
		j.fields[name] = value
	}
}

func (j *job) describe() any {
	j.Lock()
	defer j.Unlock()
	fields, p := maps.Clone(j.fields), j.progress
	fields["notes"] = slices.Clone(j.notes)
	fields["progress"] = map[string]any{"share": run.Float(p.Share), "evals": p.Evals, "seconds": p.Elapsed.Seconds(), "loss": run.Float(p.Loss)}
	return fields
}

func (j *job) array(name string) (Array, error) {
	j.Lock()
	question, get := j.question, j.arrays[name]
	j.Unlock()
	switch {
	case name == "population" && question.Type == 0:
		return Array{}, errNotAsking
	case name == "population":
		return question, nil
	case get != nil:
		return get()
	}
	return Array{}, nil
}

var errNotAsking = errors.New("the job is not asking for losses")

// Wait returns a job's state, and its error once it is done.
func Wait(h Handle, seconds float64) (int, error) {
	j, err := find[*job](h, "a job")
	if err != nil {
		return done, err
	}
	timer := time.NewTimer(time.Duration(min(seconds, 1e9) * float64(time.Second)))
	defer timer.Stop()
	for late := false; ; {
		j.Lock()
		asks := j.question.Type != 0
		j.Unlock()
		select {
		case <-j.done:
			return done, j.err
		default:
		}
		if asks {
			return asking, nil
		} else if late {
			return running, nil
		}
		select {
		case <-j.done:
		case <-j.asked:
		case <-timer.C:
			late = true
		}
	}
}

// Cancel does not wait.
func Cancel(h Handle) error {
	j, err := find[*job](h, "a job")
	if err == nil {
		j.cancel()
		j.withdraw()
	}
	return err
}

func (j *job) withdraw() {
	j.Lock()
	defer j.Unlock()
	j.question = Array{}
}

// Tell gives a strategy or a job the losses of its population.
func Tell(h Handle, losses []float64) error {
	asker, err := find[interface{ tell([]float64) error }](h, "a strategy or a job")
	if err != nil {
		return err
	}
	return asker.tell(losses)
}

func checkLosses(losses, members int) error {
	if losses != members {
		return fmt.Errorf("there are %d losses; expected %d, one for each member", losses, members)
	}
	return nil
}

func (j *job) tell(losses []float64) error {
	j.Lock()
	defer j.Unlock()
	return j.answer(slices.Clone(losses), len(losses))
}

// answer takes a row for each of so many members. The job must be locked.
func (j *job) answer(rows []float64, members int) error {
	if j.question.Type == 0 {
		return errNotAsking
	}
	if err := checkLosses(members, j.question.Shape[0]); err != nil {
		return err
	}
	j.told <- rows
	j.question = Array{}
	return nil
}
