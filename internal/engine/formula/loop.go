package formula

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// A loop becomes a scan if writing it out would take more work than this. Straight code runs faster, and so short loops
// are written out. So are longer ones that depend on no sample, since a scan runs again for every sample.
// They are variables so that tests can make a scan of every loop.
var scanWork, sharedScanWork = 1 << 12, 1 << 17

// peeled is the steps after each of which a scan is considered. The first shows what the body assigns, and shapes may
// settle only after a few, as when a sum starts from 0. The choice is made again at every power of two, since steps may grow dearer.
const peeled = 3

// A count is the values of a loop's counter.
type count struct{ first, step, steps int }

func (c count) at(i int) int { return c.first + i*c.step }

func (v *evaluator) count(e *expr) count {
	limits := []int{0, 0, 1}
	for i, arg := range e.args {
		limits[i] = v.whole(arg, "a bound of the loop")
	}
	if len(e.args) == 1 {
		limits[0], limits[1] = 0, limits[0]
	}
	c := count{first: limits[0], step: limits[2]}
	if c.step == 0 {
		v.fail(e.span, "a step cannot be 0")
	}
	c.steps = max(0, -graph.Index{Offset: c.first - limits[1]}.Over(c.step).Offset)
	if c.steps > 0 && max(c.steps, c.first, -c.first, c.at(c.steps-1), -c.at(c.steps-1)) > maxSteps {
		v.fail(e.span, "the loop counts past %d, which is the limit", maxSteps)
	}
	return c
}

func (v *evaluator) loop(s *statement) {
	c, outer := v.count(s.value), v.repeats
	if c.steps*v.nestedSteps(s.body) > maxRepeats/outer {
		v.fail(s.span, "this loop, with those around and within it, takes over %d steps, which is the limit", maxRepeats)
	}
	v.repeats *= max(1, c.steps)
	defer func() { v.repeats = outer }()

	delete(v.names, lastLine)
	for i := 0; i < c.steps; i++ {
		before, considered := v.spent(), i < peeled || i&(i-1) == 0
		var earlier map[string]value
		if considered {
			earlier = maps.Clone(v.names)
		}
		v.spend(s.span, 1)
		v.names[s.target.text] = value{node: v.Number(float32(c.at(i))), whole: &graph.Index{Offset: c.at(i)}, counts: true}
		v.block(s.body)
		rest := count{c.at(i + 1), c.step, c.steps - i - 1}
		ahead := rest.steps * (v.spent() - before)
		if !considered || rest.steps < 2 || !v.worthScanning(s, ahead) {
			continue
		}
		failure := v.tryScan(s, rest, v.strides(s, earlier))
		if failure == nil {
			break
		}
		if i >= peeled-1 && v.spent()+ahead > maxWork {
			failure.Cause += "; and the loop has too many steps to be written out"
			panic(failure)
		}
	}
	delete(v.names, s.target.text)
}

// nestedSteps returns the most steps that loops among the lines take, as far as their bounds are numbers that are written out.
func (v *evaluator) nestedSteps(lines []*statement) int {
	most := 1
	for _, s := range lines {
		if s.form == loop && !slices.ContainsFunc(s.value.args, func(e *expr) bool { return e.kind != number }) {
			most = max(most, min(maxRepeats+1, v.count(s.value).steps*v.nestedSteps(s.body)))
		}
	}
	return most
}

// carriedNames returns those that a loop hands from step to step.
func carriedNames(s *statement) []string {
	var names []string
	assigns(s.body, func(name string, _ *statement) {
		if name != s.target.text {
			names = append(names, name)
		}
	})
	slices.Sort(names)
	return append(slices.Compact(names), lastLine)
}

func (v *evaluator) worthScanning(s *statement, work int) bool {
	if work <= scanWork || len(v.scans) == graph.MaxDepth {
		return false
	}
	return work > sharedScanWork || slices.ContainsFunc(carriedNames(s), func(name string) bool {
		return slices.ContainsFunc(v.names[name].arrays(), (*graph.Node).PerSample)
	})
}

// strides returns by how much a step has changed each carried name that is a whole number, given the names before that step.
// A scan guesses that every step does the same, so that such a name can serve as an index.
func (v *evaluator) strides(s *statement, earlier map[string]value) map[string]int {
	strides := map[string]int{}
	for _, name := range carriedNames(s) {
		if change := combine("-", v.names[name].whole, earlier[name].whole); change != nil && change.Fixed() {
			strides[name] = change.Offset
		}
	}
	return strides
}

// tryScan runs the rest of a loop as a scan. If the body cannot be one, because a shape or a bound in it depends on the
// counter, it changes no name and returns the reason.
func (v *evaluator) tryScan(s *statement, c count, strides map[string]int) *Error {
	frame, names, scans, multiplyAdds, guesses := v.frame, maps.Clone(v.names), v.scans, v.multiplyAdds, len(strides)
	failure := attempt(func() { v.scan(s, c, strides) })
	v.frame, v.scans = frame, scans
	if failure == nil {
		v.multiplyAdds += (v.multiplyAdds - multiplyAdds) * int64(c.steps-1)
		return nil
	}
	v.names, v.multiplyAdds = names, multiplyAdds
	if len(strides) < guesses {
		return v.tryScan(s, c, strides)
	}
	return failure
}

// scan fails if one of the strides proves wrong, and deletes that.
func (v *evaluator) scan(s *statement, c count, strides map[string]int) {
	begin := v.Begin(v.scans, c.steps)
	v.scans = append(slices.Clip(v.scans), begin)
	names, states, firsts := carriedNames(s), map[string]value{}, maps.Clone(v.names)
	step := graph.Counter(begin.Depth, c.steps)
	// after returns a name's whole number after so many steps, or nil if it has no stride.
	after := func(name string, steps graph.Index) *graph.Index {
		stride, ok := strides[name]
		if !ok {
			return nil
		}
		return combine("+", firsts[name].whole, combine("*", &steps, &graph.Index{Offset: stride}))
	}
	for _, name := range names {
		if x, ok := v.names[name]; ok {
			states[name] = x.with(func(first *graph.Node) *graph.Node { return v.State(begin, first) })
			x = states[name]
			x.whole = after(name, step)
			v.names[name] = x
		}
	}
	counter := v.State(begin, v.Number(float32(c.first)))
	index := step.Times(c.step).Plus(graph.Index{Offset: c.first})
	v.names[s.target.text] = value{node: counter, whole: &index, counts: true}
	v.block(s.body)

	guesses := len(strides)
	maps.DeleteFunc(strides, func(name string, _ int) bool {
		miss := combine("-", v.names[name].whole, after(name, step.Plus(graph.Index{Offset: 1})))
		return miss == nil || !miss.Fixed() || miss.Offset != 0
	})
	if len(strides) < guesses {
		v.fail(s.span, "a whole number changes unevenly from step to step")
	}
	var nexts []*graph.Node
	for _, name := range names {
		if !v.names[name].resembles(states[name]) {
			v.fail(s.span, "the shape of %s changes from step to step", cmp.Or(name, "the last line"))
		}
		for i, state := range states[name].arrays() {
			nexts = append(nexts, v.Next(state, v.names[name].arrays()[i]))
		}
	}
	results := v.End(begin, append(nexts, v.Next(counter, v.Map(scalar.Add, counter, v.Number(float32(c.step))))))
	for _, name := range names {
		if x, ok := v.names[name]; ok {
			x = x.with(func(*graph.Node) (result *graph.Node) {
				result, results = results[0], results[1:]
				return result
			})
			x.whole = after(name, graph.Index{Offset: c.steps})
			v.names[name] = x
		}
	}
}
