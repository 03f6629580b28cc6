package eval

import (
	"fmt"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// checkTokens refuses inputs that reach an embedding as they are, and name no row of it.
func checkTokens(model *flat.Model, inputs dataset.Array) error {
	for _, n := range graph.Needed(graph.Of(model).Output) {
		if !n.Tokens {
			continue
		}
		columns, rows := inputColumns(n.Args[0]), n.Args[1].Shape[0]
		for sample := 0; columns != nil && sample < inputs.Len(); sample++ {
			for _, column := range columns {
				token := inputs.At(sample*inputs.Width() + column)
				if _, ok := graph.Row(token, rows); !ok {
					return fmt.Errorf("%s: sample %d has %g as its input %d; the embedding expects a whole number from 0 to %d", inputs.Name, sample, token, column, rows-1)
				}
			}
		}
	}
	return nil
}

// inputColumns returns which of a sample's inputs each element is, or nil if they are computed.
func inputColumns(n *graph.Node) (columns []int) {
	for i := range n.Size() {
		columns = append(columns, i)
	}
	for ; n.Op != graph.Input; n = n.Args[0] {
		if n.Op != graph.View && n.Op != graph.Reshape && (n.Op != graph.Map || n.Func != scalar.Identity) {
			return nil
		}
		for i, at := range columns {
			columns[i] = n.Source(at)
		}
	}
	return columns
}
