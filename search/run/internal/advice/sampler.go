package advice

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/probe"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// Sampler returns the one that suits a posterior or a function. Warms says that the user has set the warm-up, which smc leaves to itself.
func Sampler(t *source.Task, given mcmc.Config, warms bool) string {
	const mostSMC = 300
	small := countFree(t, given.Frozen) <= mostSMC
	switch {
	case given.ABC:
		return "smc"
	case !small, IsNet(t) && !jumps(t.Model):
		return "hmc"
	case warms, given.Step != 0, given.Minibatch:
		return "adaptive"
	}
	return "smc"
}

// IsNet reports whether a task's model has a hidden layer. Its units can trade places, so its weights never mix, though its predictions do.
func IsNet(t *source.Task) bool {
	if t.Func != nil {
		return false
	}
	layers := slices.DeleteFunc(t.Model.AllNodes(), func(n flat.Node) bool {
		_, own := n.Layer.(flat.Formula)
		return own || len(n.Tensors) == 0
	})
	if len(layers) > 1 { // Layers side by side, as for a mean and a deviation, hide nothing.
		return slices.ContainsFunc(layers[1:], func(n flat.Node) bool { return n.From != "input" })
	}
	if len(t.Model.Params()) == 0 || t.Model.Loss().Kind == 0 {
		return false
	}
	p, err := probe.New(t.Model.Model, 0, nil, 0) // A formula may hold layers too.
	return err == nil && p.Layers() > 1
}

// jumps reports whether a model's outputs move in steps as its parameters change, so that no slope can guide a path.
func jumps(model source.Model) bool {
	steps := []scalar.Func{scalar.Step, scalar.Sign, scalar.Floor, scalar.Round}
	tests := []scalar.Func{scalar.Less, scalar.LessEqual, scalar.Equal}
	isOneOf := func(n *graph.Node, functions []scalar.Func) bool {
		return n.Op == graph.Map && n.Varies&graph.Member != 0 && slices.Contains(functions, n.Func)
	}
	return slices.ContainsFunc(graph.Needed(graph.Of(model.Model).Output), func(n *graph.Node) bool {
		joinsPieces := n.Op == graph.Map && n.Func == scalar.Where && (n.Args[1].Varies|n.Args[2].Varies)&graph.Member != 0
		return isOneOf(n, steps) || !joinsPieces && slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return isOneOf(arg, tests) })
	})
}

// work returns about the operations of an evaluation. That of a function, or before the data is read, is a guess.
func work(t *source.Task) float64 {
	if t.Train == nil {
		return 1e5
	}
	return float64(t.Samples()) * t.Work()
}

// ChainSettings returns the chains, the warm-up and the thinning that suit a sampler on a task, and the steps
// after which its chains are first diagnosed. Steps is zero if they are to go on until the diagnostics hold.
func ChainSettings(t *source.Task, given mcmc.Config, steps int64) (c mcmc.Config, first int64) {
	n := float64(countFree(t, given.Frozen))
	switch {
	case given.Algorithm == "hmc":
		const cheapPath = 4e7 // operations
		return mcmc.Config{Warmup: 80, Leaps: int(min(1024, max(128, cheapPath/work(t))))}, 100
	case given.ABC:
		return mcmc.Config{Chains: 16}, mcmc.ABCSteps
	case given.Algorithm == "smc" && steps != 0:
		return c, steps
	case given.Algorithm == "smc" && (t.Func != nil || n > 30 || work(t) > 1e7):
		return mcmc.Config{Chains: 16}, 400
	case given.Algorithm == "smc": // So many chains fill the lanes.
		return mcmc.Config{Chains: 64}, 500
	case t.Func != nil:
		return mcmc.Config{Warmup: 2000}, 10_000
	}
	// A random walk gets the steps that it needs, which grow as the square of the parameters, if that takes only seconds.
	const (
		least, most = 10_000, 400_000
		budget      = 2e11 // in operations, for the warm-up of all chains
		draws       = 2500
	)
	each := work(t) + 20*n*min(n, 400)
	length := int64(max(least, min(most, 100*n*n, budget/each/mcmc.DefaultChains))) / draws * draws
	return mcmc.Config{Warmup: length, Thin: max(1, min(length, cmp.Or(steps, length))/draws)}, length
}

// MayGoOn reports whether chains that have not mixed after so many steps may take as many again. They
// may double five times, within a budget of arithmetic. That is larger if they are far from mixing.
func MayGoOn(t *source.Task, s *mcmc.Sampler, steps, first int64, far bool) bool {
	const maxDoublings, usual, larger = 5, 1e12, 5e12
	c, n := s.Config(), float64(t.Dim())
	evals := s.Evals()
	if c.Algorithm == "smc" { // Its annealing is not repeated.
		evals = s.Proposals()
	}
	spent := float64(evals) * (work(t) + n*min(n, 400) + 1000)
	if c.Algorithm == "hmc" && t.Func == nil && !t.Model.IsSimulator() {
		if p, err := probe.New(t.Model.Model, 0, c.Frozen, 1<<30); err == nil && 2*p.Loose() < t.Dim() { // Its passes are short.
			spent = float64(s.Evals()) / float64(p.Passes()) * 4 * (work(t) + 1e5)
		}
	}
	return !c.ABC && steps < first<<maxDoublings && (spent < usual || far && spent < larger)
}
