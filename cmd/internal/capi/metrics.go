package capi

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
)

const lossName = "loss"

// TellMetrics gives a job that is asking a row of numbers for each member. Their names are a JSON list.
func TellMetrics(h Handle, list string, values []float64, members int) error {
	j, err := find[*job](h, "a job")
	if err != nil {
		return err
	}
	var names []string
	if err := json.Unmarshal([]byte(list), &names); err != nil {
		return fmt.Errorf("the names are no JSON list of texts: %w", err)
	}
	if len(values) != members*len(names) {
		return fmt.Errorf("there are %d names, but %d numbers for each member", len(names), len(values)/max(1, members))
	}
	j.Lock()
	defer j.Unlock()
	columns, err := j.arrange(names)
	if err != nil {
		return err
	}
	rows := make([]float64, 0, members*len(columns))
	for row := range slices.Chunk(values, len(names)) {
		for _, column := range columns {
			rows = append(rows, row[column])
		}
	}
	return j.answer(rows, members)
}

// arrange returns where the loss and each metric are among some names. The first names fix the metrics. The job must be locked.
func (j *job) arrange(names []string) (columns []int, err error) {
	loss := slices.Index(names, lossName)
	metrics := slices.Clone(names)
	if loss >= 0 {
		metrics = slices.Delete(metrics, loss, loss+1)
	} else if len(j.objectives) > 0 {
		loss = slices.Index(names, j.objectives[0])
	}
	slices.Sort(metrics) // A resumed function may return them in another order.
	switch {
	case loss < 0 && len(j.objectives) > 0:
		return nil, fmt.Errorf("the function returns %q; expected the objective %q among those", names, j.objectives[0])
	case loss < 0:
		return nil, fmt.Errorf("the function returns %q; expected %q among those", names, lossName)
	case len(j.metrics) == 0:
		if err := check.MetricNames(metrics); err != nil {
			return nil, err
		}
		j.metrics = metrics
	}
	columns = []int{loss}
	for _, name := range j.metrics {
		columns = append(columns, slices.Index(names, name))
	}
	if len(metrics) != len(j.metrics) || slices.Contains(columns, -1) {
		return nil, fmt.Errorf("the function returns the metrics %q; expected %q, as before", metrics, j.metrics)
	}
	return columns, nil
}

// Metrics returns the names that the host has given so far.
func (h host) Metrics() []string {
	h.job.Lock()
	defer h.job.Unlock()
	return h.job.metrics
}

// copyRows copies rows of numbers to those of another length, for so many members. What is missing is NaN.
func copyRows(dst, src []float64, members int) {
	for i := range members {
		row := dst[i*len(dst)/members:][:len(dst)/members]
		for k := copy(row, src[i*len(src)/members:][:len(src)/members]); k < len(row); k++ {
			row[k] = math.NaN()
		}
	}
}
