package cpu

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// leastTransposed is the width of a table from which transposing its rows is faster than taking each number.
const leastTransposed = 4

// lookUp compiles a Lookup. The rows that a vector of samples names go into the lanes as samples do.
func (g *Program) lookUp(s *plan.Step, in, out *layout) {
	tokens, places, width := in.elements(), out.elements(), out.Size()/in.Size()
	if s.Weights >= 0 || width < leastTransposed {
		g.lookUpLanes(s, in, out)
		return
	}
	g.add(func(a *Arena) {
		table := memory.Bytes(a.weights(s)[s.Weight:][:s.Rows*width])
		for v := range a.vectors {
			dst := a.value(out)[v*out.size:]
			for i, at := range tokens {
				a.loadRows(dst, places[i*width:][:width], table, a.value(in)[v*in.size+int(at):][:in.lanes])
			}
		}
	})
}

func (a *Arena) loadRows(dst []float32, places []int32, table []byte, tokens []float32) {
	var starts [kernel.MaxLanes]int
	rows, unknown := len(table)/(4*len(places)), 0
	for lane, token := range tokens {
		row, ok := graph.Row(token, rows)
		if starts[lane] = 4 * row * len(places); !ok {
			unknown |= 1 << lane
		}
	}
	for first := 0; first < len(places); first += stagingWords {
		piece := places[first:min(len(places), first+stagingWords)]
		a.set.Transpose(a.staging, table[4*first:], &starts, 4*len(piece))
		a.set.LoadFloats(dst, a.staging, piece, 0, 1)
	}
	for lane := 0; unknown>>lane != 0; lane++ {
		for k := 0; unknown>>lane&1 != 0 && k < len(places); k++ {
			dst[int(places[k])+lane] = float32(math.NaN())
		}
	}
}

// lookUpLanes takes the numbers one at a time, from a narrow table or from one that each sample has to itself.
func (g *Program) lookUpLanes(s *plan.Step, in, out *layout) {
	tokens, places, width := in.elements(), out.elements(), out.Size()/in.Size()
	table := &layout{Dims: plan.Dims{C: s.Rows * width, H: 1, W: 1}, lanes: 1} // which all lanes and vectors share
	laneStride := 0
	if s.Weights >= 0 {
		table, laneStride = &g.values[s.Weights], 1
	}
	columns := make([]int, width)
	for k := range columns {
		columns[k] = table.element(k)
	}
	rowStride := table.element(width%table.Size()) - table.element(0)
	g.add(func(a *Arena) {
		for v := range a.vectors {
			dst, src := a.value(out)[v*out.size:], a.weights(s)[s.Weight+v*table.size:]
			for i, at := range tokens {
				for lane, token := range a.value(in)[v*in.size+int(at):][:in.lanes] {
					row, ok := graph.Row(token, s.Rows)
					for k, column := range columns {
						x := src[row*rowStride+column+lane*laneStride]
						if !ok {
							x = float32(math.NaN())
						}
						dst[int(places[i*width+k])+lane] = x
					}
				}
			}
		}
	})
}
