package run

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/internal/driver"
	"github.com/nograd-go/nograd/search/internal/registry"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
)

// usual is what a run gets if neither the user nor the choice for its task says otherwise.
var usual = Request{
	Search:  search.Config{Seed: DefaultSeed},
	Chains:  ChainConfig{Config: mcmc.Config{Seed: DefaultSeed}},
	Options: Options{CheckpointEvery: driver.DefaultInterval},
}

// Resolve returns the request with every option filled in, or why it would be refused.
//
// An option takes the first of these that there is: what the user gave, the choice for this task, and
// the method's default. The choice's settings apply only to the chosen method. If that lacks an option that
// was given, the first method that has it runs instead.
//
// A sampler's Steps stay zero if its chains are to go on until the diagnostics hold.
// A search's Sigma and LearningRate stay zero if each parameter gets its own, from its start and its bounds.
//
// Resolve takes little memory. So that it can come before the data is read, the task may have only its Model.
// A posterior, whose choice depends on the data, is then only checked.
func (r Request) Resolve(t *Task) (Request, error) {
	r.Kind = cmp.Or(r.Kind, Searching)
	err := r.check(t)
	if err == nil && r.Kind == Sampling {
		err = r.resolveChains(t)
	} else if err == nil {
		err = r.resolveSearch(t)
	}
	return r, err
}

// check refuses what is wrong whatever the method.
func (r *Request) check(t *Task) error {
	own := r.options()
	if t == nil || t.Func == nil && t.Model.Model == nil {
		return errors.New("the task is empty; expected a model or a function")
	}
	if r.Kind != Searching && r.Kind != Sampling {
		return fmt.Errorf("the kind of run is %q; expected %s or %s", r.Kind, Searching, Sampling)
	}
	for _, name := range slices.Concat(option.Of(r).Given().Names(), r.Zeros) {
		if len(own.Only(name)) == 0 {
			return option.Errorf("%s has no option {"+name+"}", r.Kind)
		}
	}
	other := reflect.ValueOf(r.Chains)
	if r.Kind == Sampling {
		other = reflect.ValueOf(r.Search)
	}
	if !other.IsZero() {
		return fmt.Errorf("the request is to %s, but has settings for another kind of run", r.Kind)
	}
	if t.Func != nil {
		if err := checkForFunction(own.Given()); err != nil {
			return err
		}
		if r.Batch != 0 && t.Samples() == 0 {
			return option.Errorf("the function has no samples; expected no {Batch}")
		}
	}
	return cmp.Or(r.checkVector(t), own.Check())
}

// checkForFunction refuses the options that only a model can follow.
func checkForFunction(given option.Set) error {
	if wrong := given.Only("Freeze", "Posterior", "Minibatch", "Workers", "Device", "Memory"); len(wrong) > 0 {
		return option.Errorf("{" + wrong[0].Name + "} is for a model; a function has no layers or data, and runs where it is called")
	}
	return nil
}

// selectMethod sets the method's name, and reports whether that is the chosen one.
func (r *Request) selectMethod(t *Task, methods registry.List, name *string, chosen string) (bool, error) {
	i, err := methods.Select(*name, chosen, r.options().Given().Names())
	if err != nil {
		return false, err
	}
	*name = methods[i].Name
	if methods[i].NeedsModel && t.Func != nil {
		return false, option.Errorf("%s needs a model's layers, which a function lacks; expected another {Algorithm}", *name)
	}
	return *name == chosen, nil
}

func (r *Request) resolveSearch(t *Task) (err error) {
	c := &r.Search
	if r.starts() > 1 {
		return fmt.Errorf("there are %d starting vectors; a search expects one", r.starts())
	}
	oneSize := r.Sigmas == nil && !r.scalesItself(t)
	rate := c.LearningRate
	if c.Frozen, err = freeze(t, r.Freeze, c.Frozen); err != nil {
		return err
	}
	if c.Integer, err = integers(t, c.Integer); err != nil {
		return err
	}
	if len(c.Objectives) > 0 && len(c.Descriptors) > 0 {
		return option.Errorf("{Objectives} ask for a front, and {Descriptors} for an archive; expected one of the two")
	}
	choice := advice.Strategy(t, *c, r.Evals)
	isChosen, err := r.selectMethod(t, search.Algorithms(), &c.Algorithm, choice.Algorithm)
	if err != nil {
		return err
	}
	if isChosen {
		r.options().Fill(option.Of(&choice))
	}
	r.options().Fill(option.Of(&usual).For(string(r.Kind)))
	if c.Matrices == nil && t.Func == nil {
		c.Matrices = eval.Matrices(t.Model.Model)
	}
	if *c, err = c.Resolve(t.Dim()); err != nil {
		return err
	}
	if r.Sigmas != nil && c.Sigma == 0 {
		return option.Errorf("%s moves a layer's outputs, and takes no sigma for each parameter; expected another {Algorithm}", c.Algorithm)
	}
	if !oneSize {
		c.Sigma, c.LearningRate = 0, rate
	}
	if r.Evals == 0 && r.Time == 0 {
		r.Evals = advice.Budget(t, *c)
	}
	return r.searchOptions().Check(c.Population)
}

// freeze returns a mask with the named layers added.
func freeze(t *Task, lists []string, mask []bool) ([]bool, error) {
	if len(mask) != 0 && len(mask) != t.Dim() {
		return nil, fmt.Errorf("the mask of frozen parameters has %d values; expected %d", len(mask), t.Dim())
	}
	if len(lists) == 0 {
		return mask, nil
	}
	named, err := t.Model.Mask(layerNames(t.Model, lists)...)
	if err != nil {
		return nil, option.Errorf("{Freeze}: %s: %w", t.Model.Name, err)
	}
	for i, frozen := range mask {
		named[i] = named[i] || frozen
	}
	return named, nil
}

// integers returns a mask with the model's own added.
func integers(t *Task, mask []bool) ([]bool, error) {
	if len(mask) != 0 && len(mask) != t.Dim() {
		return nil, fmt.Errorf("the mask of integers has %d values; expected %d", len(mask), t.Dim())
	}
	if t.Func != nil || t.Model.Integers() == nil {
		return mask, nil
	}
	all := t.Model.Integers()
	for i, whole := range mask {
		all[i] = all[i] || whole
	}
	return all, nil
}

// layerNames splits lists at their commas, unless one is a name as it is.
func layerNames(model Model, lists []string) (names []string) {
	for _, list := range lists {
		if _, err := model.Mask(list); err == nil {
			names = append(names, list)
		} else {
			names = append(names, strings.Split(list, ",")...)
		}
	}
	return names
}

// surprises returns what the user should know of how a request has been resolved.
func (r *Request) surprises(t *Task, resolved *Request) (notes []error) {
	for _, name := range layerNames(t.Model, r.Freeze) {
		ours, _ := t.Model.Mask(name) // It is known.
		if theirs, err := t.Model.Mask("source:" + name); err == nil && !slices.Equal(ours, theirs) {
			notes = append(notes, option.Errorf("warning: {Freeze} takes the layer %s of %s, which is not its source's %[1]s; for that, name source:%[1]s", name, t.Model.Name))
		}
	}
	if given, c := r.Search.Population, resolved.Search; given != 0 && given != c.Population {
		notes = append(notes, fmt.Errorf("using a population of %d, not %d: %s takes members in mirrored pairs", c.Population, given, c.Algorithm))
	}
	return notes
}
