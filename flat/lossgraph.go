package flat

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// ClassAxis returns the axis of the output along which the loss finds classes, if its
// labels are classes. That is the first for [CrossEntropy] and [ErrorRate], and the last for a formula.
func (m *Model) ClassAxis() (axis int, ok bool) {
	if m.loss.Classes {
		return len(m.Output()) - 1, true
	}
	return 0, m.loss.Kind == CrossEntropy || m.loss.Kind == ErrorRate
}

// Labels returns the shape of one sample's labels. For classes that is the
// shape of their numbers, which has no axes if the output is a vector.
func (m *Model) Labels() Shape {
	if axis, ok := m.ClassAxis(); ok {
		return slices.Delete(m.Output(), axis, axis+1)
	}
	if m.loss.Targets > 0 {
		return Shape{m.loss.Targets}
	}
	return m.Output()
}

// float32 holds the square of a residual even if that is only the last digit of leastTarget.
const leastTarget = 0x1p-36

// WithTargetSize returns the model for targets of at most that size. If float32 would lose the squares of such small residuals,
// [MSE] and [Huber] enlarge them first, and shrink their mean again in float64. eval.NewProblem calls this.
func (m *Model) WithTargetSize(size float64) (*Model, error) {
	if m.loss.Kind != MSE && m.loss.Kind != Huber {
		return m, nil
	}
	gain := 0.0
	if size > 0 && size < leastTarget {
		gain = math.Ldexp(leastTarget, -math.Ilogb(size)) // A power of two rounds nothing.
	}
	if gain == m.residualGain {
		return m, nil
	}
	changed := *m
	changed.residualGain = gain
	return changed.WithLoss(m.loss)
}

// lossGraph returns the model's graph with its loss.
func (m *Model) lossGraph() (g graph.Graph, err error) {
	out, l := graph.Of(m).Output, m.loss
	g = graph.Graph{Params: m.length, Output: out, Memories: graph.Of(m).Memories, Scale: l.Scale, L1: l.L1, L2: l.L2}
	b := graph.After(out)
	y := b.Labels(m.Labels())
	switch last := len(out.Shape) - 1; l.Kind {
	case FormulaLoss:
		if l.Classes {
			y = b.OneHot(y, out.Shape[last])
		}
		if g.Loss, err = m.lossFormula(b, out, y); err == nil && l.Classes && last == 0 {
			g.SoftLoss, err = m.lossFormula(b, out, b.Labels(out.Shape))
		}
	case CrossEntropy:
		g.Loss, g.SoftLoss = crossEntropy(b, b.MoveAxis(out, 0, last), y, b.MoveAxis(b.Labels(out.Shape), 0, last))
	case ErrorRate:
		said := b.Argmax(b.MoveAxis(out, 0, last))
		g.Loss = b.Total(b.Map(scalar.Where, b.Map(scalar.Equal, said, said), b.Map(scalar.NotEqual, said, y), said), y.Size())
	default:
		if gain := m.residualGain; gain != 0 && (l.Kind == MSE || l.Kind == Huber) {
			out, y = b.Mul(out, b.Number(float32(gain))), b.Mul(y, b.Number(float32(gain)))
			l.Delta *= gain
			g.Scale /= gain * gain
			g.TinyLoss = leastTarget/gain < 1e-16
		}
		g.Loss = b.Total(b.MoveAxis(l.compare(b, out, y), 0, last), out.Size())
	}
	if err == nil && m.metrics != "" {
		err = m.addLossMetrics(&g, b)
	}
	return g, err
}

// compare returns the loss of each output against its own target.
func (l Loss) compare(b *graph.Builder, out, y *graph.Node) *graph.Node {
	switch gap := b.Sub(out, y); l.Kind {
	case MSE:
		return b.Mul(gap, gap)
	case MAE:
		return b.Map(scalar.Abs, gap)
	case Huber:
		gap = b.Map(scalar.Abs, gap)
		inner := b.Map(scalar.Min, b.Number(float32(l.Delta)), gap)
		return b.Mul(inner, b.Map(scalar.MulAdd, inner, b.Number(-0.5), gap))
	case BinaryCrossEntropy:
		return b.Add(b.Sub(b.Map(scalar.ReLU, out), b.Mul(out, y)), b.Map(scalar.Softplus, b.Map(scalar.Neg, b.Map(scalar.Abs, out))))
	default:
		panic(fmt.Sprintf("flat: the loss %v has no graph", l.Kind))
	}
}

// crossEntropy has its classes along the last axis.
func crossEntropy(b *graph.Builder, logits, numbers, probabilities *graph.Node) (hard, soft *graph.Node) {
	most, rest := b.LogSumExp(logits, graph.Sum)
	picked := b.Reduce(graph.Sum, 1, b.Map(scalar.Where, b.OneHot(numbers, logits.Shape[len(numbers.Shape)]), logits, b.Number(0)))
	hard = b.Total(b.Add(b.Sub(most, picked), rest), numbers.Size())
	return hard, b.Total(b.Mul(probabilities, b.Add(b.Sub(b.Keep(most), logits), b.Keep(rest))), numbers.Size())
}

// lossName is the layer that a loss's tensors are named after.
const lossName = "loss"

// setLoss gives a model that is being made another loss, and puts its tensors at the end of the vector.
func (m *Model) setLoss(loss Loss) (err error) {
	m.tensors, m.sources = maps.Clone(m.tensors), maps.Clone(m.sources)
	for _, t := range m.ownOfLoss.Tensors {
		delete(m.tensors, t.Name)
		delete(m.sources, t.Name)
		m.length -= t.Shape.Size()
	}
	m.ownOfLoss = Node{}
	if len(loss.Params) == 0 {
		loss.Params = nil
	} else if m.ownOfLoss, err = m.reserveOwn(lossName, loss.Params, []string{"out", "y", inputName}); err == nil {
		loss.Params = m.ownOfLoss.Layer.(Formula).Params
	}
	m.loss = loss
	return err
}

func (m *Model) lossScope(b *graph.Builder, out, y *graph.Node) values {
	scope := values{"out": out, "y": y, inputName: m.sample}
	for i, t := range m.ownOfLoss.Tensors {
		scope[m.loss.Params[i].Name] = b.Parameter(t.Shape, t.Offset)
	}
	return scope
}

func (m *Model) lossFormula(b *graph.Builder, out, y *graph.Node) (*graph.Node, error) {
	result, err := formula.Build(b, m.loss.Code, formula.Options{Scope: m.lossScope(b, out, y), Averages: true})
	if err != nil {
		return nil, fmt.Errorf("the loss: %w", err)
	}
	if result.Node.Varies == 0 || out.Varies&^result.Node.Varies&graph.Member != 0 {
		return nil, settingError{"code", errors.New("the loss is the same for every vector; expected its last line to depend on out")}
	}
	if result.Node.Varies&(graph.Sample|graph.Batch) == 0 {
		return nil, settingError{"code", errors.New("the loss is the same for all data; expected its last line to depend on out")}
	}
	return b.Total(result.Node, result.Node.Size()), nil
}

// values is a [formula.Scope] of a few names.
type values map[string]*graph.Node

func (v values) Value(name string) *graph.Node { return v[name] }
func (v values) Names() []string               { return slices.Sorted(maps.Keys(v)) }
