package formula

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// draw returns new standard normal numbers, or else uniform ones. Within scans, each step has sites of its own.
func (v *evaluator) draw(e *expr, normal bool, shape []int) *graph.Node {
	if v.Draws == nil {
		v.fail(e.span, "only a simulator can draw random numbers")
	}
	site, sites := graph.Index{Offset: v.Draws.Sites}, graph.Size(shape)
	for _, begin := range v.scans {
		site = site.Plus(graph.Counter(begin.Depth, begin.Steps).Times(sites))
		sites *= begin.Steps
	}
	v.Draws.Sites += sites
	var varies graph.Varies
	if v.Steps > 0 {
		varies = graph.Time
	}
	return v.Draw(v.scans, normal, shape, site, varies)
}

func (v *evaluator) uniform(e *expr, args []*expr) *graph.Node {
	low, high := v.value(args[0]), v.value(args[1])
	return v.Map(scalar.MulAdd, v.draw(e, false, v.broadcast(e, low, high)), v.apply(e, scalar.Sub, high, low), low)
}

func (v *evaluator) normal(e *expr, args []*expr) *graph.Node {
	mean, std := v.value(args[0]), v.value(args[1])
	return v.Map(scalar.MulAdd, v.draw(e, true, v.broadcast(e, mean, std)), std, mean)
}

// categorical takes the largest of the logits plus Gumbel noise, along the last axis.
func (v *evaluator) categorical(e *expr, args []*expr) *graph.Node {
	logits := v.value(args[0])
	if len(logits.Shape) == 0 {
		v.fail(e.span, "categorical takes a logit for each class, as in categorical(log([0.2, 0.8]))")
	}
	noise := v.Map(scalar.Log, v.Map(scalar.Neg, v.Map(scalar.Log, v.draw(e, false, logits.Shape))))
	return v.Argmax(v.Sub(logits, noise))
}
