package eval

import (
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A Freezer is an [Evaluator] that can leave out the work that frozen parameters make the same for all members.
type Freezer interface {
	Evaluator

	// Freeze returns an evaluator with the same losses, for members that equal params wherever frozen is true.
	// It uses the Freezer's workers, and must be closed first.
	Freeze(ctx context.Context, params []float32, frozen []bool) (Evaluator, error)
}

// Freeze implements [Freezer]. The layers that only frozen parameters reach are computed once for all samples if their
// outputs fit in what the workspaces leave of the memory budget, or 2 GiB if there is none, and else once for each batch.
func (p *Pool) Freeze(ctx context.Context, params []float32, frozen []bool) (Evaluator, error) {
	check.Length("params", len(params), p.Dim())
	check.Length("frozen", len(frozen), p.Dim())
	if err := p.problem.checkBatch(nil); err != nil {
		return nil, err
	}
	if err := p.crew.Reserve(ctx); err != nil {
		return nil, err
	}
	defer p.crew.Release()
	if p.parent != nil || p.problem.set.HasNaN(params) {
		return borrowed{p}, nil
	}
	child, err := p.split(graph.Of(p.problem.graph), p.Dim(), func(n *graph.Node) bool {
		return n.Op == graph.Parameter && slices.Contains(frozen[n.Offset:][:n.Size()], false)
	})
	if err != nil {
		return nil, err
	}
	if child == nil {
		child = p.child(new(*p.problem))
	}
	if child.taken = child.workerBytes(); !p.budgeted {
		child.taken = 0
	} else if child.taken > p.spare {
		return borrowed{p}, nil
	}
	child.drawn = freeSpans(frozen)
	child.problem.scanned = child.drawn
	for _, w := range child.workers {
		copy(w.buffer, params)
	}
	if f := child.front; f != nil {
		f.params = slices.Clone(params)
		if bytes := f.bytes(p.Samples()); child.taken+bytes <= p.spare {
			if err := f.run(ctx, nil); err != nil {
				return nil, err
			}
			child.problem.all.inputs, child.front, child.taken = f.features.inputs, nil, child.taken+bytes
		}
	}
	child.spare, child.taken, p.spare = p.spare-child.taken, p.spare, 0 // Its caches may have the rest.
	return child, nil
}

func (p *Pool) workerBytes() int64 {
	bytes := p.problem.program.WorkerBytes()
	if p.front != nil {
		bytes += int64(p.front.program.ArenaBytes())
	}
	return bytes * int64(len(p.workers))
}

// giveBack returns a child's share of the budget.
func (p *Pool) giveBack() {
	if p.crew.Reserve(context.Background()) == nil {
		p.parent.spare, p.taken = p.parent.spare+p.taken, 0
		p.crew.Release()
	}
}

// borrowed is a pool that its owner closes.
type borrowed struct{ *Pool }

func (borrowed) Close() error { return nil }

// freeSpans covers the parameters that are not frozen. It takes in gaps too short to be worth skipping.
func freeSpans(frozen []bool) []plan.Span {
	const shortGap = 64
	spans := []plan.Span{}
	for i, still := range frozen {
		switch last := len(spans) - 1; {
		case still:
		case last >= 0 && i-spans[last].Offset-spans[last].Size < shortGap:
			spans[last].Size = i + 1 - spans[last].Offset
		default:
			spans = append(spans, plan.Span{Offset: i, Size: 1})
		}
	}
	return spans
}
