package flat

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

const (
	metricsKey = "metrics"
	maxMetrics = 256
)

// Metrics returns the code of the numbers that an evaluation gives beside the loss, or the empty string.
func (m *Model) Metrics() string { return m.metrics }

// MetricNames lists those numbers. It is empty until the model has a loss, or a simulator with the data that it reads.
func (m *Model) MetricNames() (names []string) {
	for _, metric := range graph.WithMetrics(m).Metrics {
		names = append(names, metric.Name)
	}
	return names
}

// WithMetrics returns the same model with such code. That is a formula that reads what the loss does, or the last
// step of an episode, and also the [Model.Params] by their own names. Each single number that it assigns is a metric,
// unless the name starts with an underscore. A metric is averaged over the samples.
func (m *Model) WithMetrics(code string) (*Model, error) {
	changed := *m
	changed.metrics = code
	if _, err := formula.Read(code); err != nil && code != "" {
		return nil, metricsError(err)
	}
	switch {
	case m.simulation != nil && graph.Of(m).Episode != nil:
		return changed.bind(m.simulation.data, m.simulation.gaps)
	case m.loss.Kind != 0:
		return changed.WithLoss(m.loss)
	}
	return &changed, nil
}

// A metricsFault is an error in the code of the metrics.
type metricsFault struct{ error }

func (e metricsFault) Unwrap() error { return e.error }

func metricsError(err error) error { return metricsFault{fmt.Errorf("%s: %w", metricsKey, err)} }

// buildMetrics returns each metric's name and its number for one sample. The scope gains the model's params.
func (m *Model) buildMetrics(b *graph.Builder, options formula.Options, scope values) (names []string, numbers []*graph.Node, err error) {
	outline, err := formula.Read(m.metrics)
	if err != nil {
		return nil, nil, metricsError(err)
	}
	all := m.paramsByName(b)
	maps.Copy(all, scope)
	options.Scope, options.NoResult = all, true
	result, err := formula.Build(b, m.metrics, options)
	if err != nil {
		return nil, nil, metricsError(err)
	}
	for _, name := range outline.Assigns {
		if name == lossName {
			return nil, nil, metricsError(&formula.Error{Line: outline.Line[name], Cause: "loss is the name of the model's own loss; give this metric another"})
		}
		if x := result.Assigned[name]; x != nil && x.Size() == 1 && !strings.HasPrefix(name, "_") {
			names, numbers = append(names, name), append(numbers, b.Reshape(x, nil))
		}
	}
	switch {
	case names == nil:
		return nil, nil, metricsError(errors.New("no line assigns a single number; expected one such as error = mean(abs(out - y))"))
	case len(names) > maxMetrics:
		return nil, nil, metricsError(fmt.Errorf("there are %d; the limit is %d", len(names), maxMetrics))
	}
	return names, numbers, nil
}

// paramsByName leaves out a name that several layers have.
func (m *Model) paramsByName(b *graph.Builder) values {
	params, counts, named := m.Params(), map[string]int{}, values{}
	for _, p := range params {
		counts[p.Name]++
	}
	for _, t := range m.Tensors() {
		if p, ok := params[t.Offset]; ok && counts[p.Name] == 1 {
			named[p.Name] = b.Parameter(t.Shape, t.Offset)
		}
	}
	return named
}

// addLossMetrics gives the graph of a loss its metrics. They see class numbers as one-hot rows of the output's shape.
func (m *Model) addLossMetrics(g *graph.Graph, b *graph.Builder) error {
	out, y := g.Output, b.Labels(m.Labels())
	if axis, ok := m.ClassAxis(); ok {
		y = b.MoveAxis(b.OneHot(y, out.Shape[axis]), len(out.Shape)-1, axis)
	}
	names, numbers, err := m.buildMetrics(b, formula.Options{Averages: true}, m.lossScope(b, out, y))
	for i, name := range names {
		g.Metrics = append(g.Metrics, graph.Metric{Name: name, Total: b.Total(numbers[i], 1)})
	}
	if err != nil || g.SoftLoss == nil {
		return err
	}
	_, numbers, err = m.buildMetrics(b, formula.Options{Averages: true}, m.lossScope(b, out, b.Labels(out.Shape)))
	for i, number := range numbers {
		g.Metrics[i].SoftTotal = b.Total(number, 1)
	}
	return err
}

// metrics follows the step. Each metric is a state that stops changing when its episode has ended.
func (b *episodeBuilder) metrics(m *Model) (metrics []graph.Metric, err error) {
	if m.metrics == "" {
		return nil, nil
	}
	scope := maps.Clone(b.names)
	maps.DeleteFunc(scope, func(_ string, x *graph.Node) bool { return x == nil })
	names, numbers, err := m.buildMetrics(&b.Builder, formula.Options{Functions: b.functions, Steps: b.Steps}, scope)
	for i, latest := range numbers {
		now := b.State(nil, b.Number(0))
		if b.Alive.Now != nil {
			latest = b.Map(scalar.Where, b.Alive.Now, latest, now)
		}
		metrics = append(metrics, graph.Metric{Name: names[i], Last: graph.Carry{Now: now, Next: b.Next(now, latest)}})
	}
	return metrics, err
}
