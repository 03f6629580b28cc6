package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

type evalCommand struct {
	modelArgument
	paramsFlags `set:"params=One vector, or one in each row (required). - reads raw little-endian float32 vectors from standard input, and answers each at once."`
	dataFlags

	compute run.Compute
}

func (c *evalCommand) options() option.Set { return option.Of(&c.source, &c.compute).For("task") }

func (*evalCommand) Help() string {
	return `Each vector gets a line, with enough digits to read the loss back exactly. Held-out data adds columns, after tabs: the test loss and, if the labels are classes, the test accuracy. A model's metrics come last, in the order in which it assigns them.

Example:

	nograd eval cnn.yaml --data x.npy --labels y.npy --params run/best.npy
	nograd eval mlp.yaml --data iris.csv --target species --params run/best.npy`
}

func (c *evalCommand) Run(ctx context.Context, con *console) error {
	model, err := c.loadModel(c.Model, c.Params)
	if err != nil {
		return err
	}
	vectors, err := c.openVectors(model, con.in)
	if err != nil {
		return err
	}
	task, err := c.loadTask(con, vectors.model)
	if err != nil {
		return err
	}
	evaluators, err := c.compute.Evaluators(task)
	if err != nil {
		return err
	}
	defer release(evaluators)
	con.noteAll(c.compute.Notes(evaluators.Train))
	if names := eval.Metrics(evaluators.Train); names != nil {
		con.note("the last columns are the metrics %s", strings.Join(names, ", "))
	}

	printer := lossPrinter{Evaluators: evaluators, seed: c.source.Seed, out: bufio.NewWriterSize(con.out, pipeBytes)}
	for {
		rows, err := vectors.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = printer.print(ctx, rows)
		}
		if err != nil {
			return err
		}
	}
}

// pipeBytes is what a pipe holds on Linux. Smaller writes wake its reader so often that a fast model waits for them.
const pipeBytes = 64 << 10

// A lossPrinter keeps its buffers, so that a stream of vectors allocates nothing.
type lossPrinter struct {
	*run.Evaluators
	seed                               uint64
	out                                *bufio.Writer
	values, testLosses, testAccuracies []float64
	line                               []byte
}

func (p *lossPrinter) print(ctx context.Context, rows *eval.Rows) (err error) {
	columns := 1 + len(eval.Metrics(p.Train))
	p.values = slices.Grow(p.values[:0], rows.Len()*columns)[:rows.Len()*columns]
	if err := eval.Measure(ctx, p.Train, rows, eval.Batch{Seed: p.seed}, p.values); err != nil {
		return err
	}
	if p.testLosses, err = p.evaluate(ctx, p.testLosses[:0], p.Test, rows); err != nil {
		return err
	}
	if p.testAccuracies, err = p.AppendAccuracies(ctx, p.testAccuracies[:0], rows); err != nil {
		return err
	}
	for i := range rows.Len() {
		row := p.values[i*columns:][:columns]
		p.line = appendCells(p.line[:0], row[:1])
		for _, column := range [...][]float64{p.testLosses, p.testAccuracies} {
			if len(column) > 0 {
				p.line = appendCells(p.line, column[i:i+1])
			}
		}
		p.line = appendCells(p.line, row[1:])
		p.line[len(p.line)-1] = '\n'
		if _, err := p.out.Write(p.line); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

// appendCells ends each with a tab.
func appendCells(line []byte, values []float64) []byte {
	for _, v := range values {
		line = append(strconv.AppendFloat(line, v, 'g', -1, 64), '\t')
	}
	return line
}

// evaluate returns each vector's loss on all samples, in dst if that has room, or none if the evaluator is nil.
func (p *lossPrinter) evaluate(ctx context.Context, dst []float64, evaluator eval.Evaluator, rows *eval.Rows) ([]float64, error) {
	if evaluator == nil {
		return dst, nil
	}
	dst = slices.Grow(dst, rows.Len())[:rows.Len()]
	return dst, evaluator.Evaluate(ctx, rows, eval.Batch{Seed: p.seed}, dst)
}
