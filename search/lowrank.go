package search

import (
	"errors"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var lowRankEntry = entry{
	Method:   registry.Method{Name: "lowrank", Options: []string{"LearningRate", "Rank"}, NeedsModel: true},
	new:      askAndTell(newLowRank),
	defaults: Config{Population: 512, Sigma: 0.04, LearningRate: 0.007, Rank: 1},
	mirrored: true,
	vectors:  6,
	check:    checkLowRank,
}

// A block of a matrix has at most blockSide rows and columns, and takes blockTerms products at a time.
const blockSide, blockTerms = 128, 64

// lowRank is openES with noise of low rank in each matrix, after Sarkar et al., "Evolution strategies at the hyperscale" (arXiv 2511.16652).
type lowRank struct {
	*openES
	factored eval.LowRank
	others   []run
	blocks   []block
	rooms    []*blockRoom // by worker
}

type block struct {
	eval.Matrix
	row, column int
}

// A blockRoom is a worker's memory for one block.
type blockRoom struct {
	left           [blockSide * blockTerms]float32 // by row, then term
	right          [blockTerms * blockSide]float32 // by term, then column
	sums           [blockSide * blockSide]float32
	factor         [blockSide]float32
	terms, vectors []int32
	mac            kernel.MAC
}

func checkLowRank(c Config, dim, _ int) error {
	if len(c.Matrices) == 0 {
		return errors.New("lowrank needs Matrices, which a model has if it has a dense layer or a convolution with several outputs; else use openes")
	}
	return (&eval.LowRank{Matrices: c.Matrices, Rank: c.Rank}).Check(dim)
}

func newLowRank(s *space) *lowRank {
	l := &lowRank{openES: newOpenES(s), others: slices.Clone(s.runs)}
	for _, m := range s.config.Matrices {
		end := m.Offset + m.Rows*m.Columns
		for row := 0; row < m.Rows && slices.Max(s.scale[m.Offset:end]) > 0; row += blockSide {
			for column := 0; column < m.Columns; column += blockSide {
				l.blocks = append(l.blocks, block{m, row, column})
			}
		}
		var outside []run
		for _, r := range l.others {
			outside = append(outside, run{r.from, min(r.to, m.Offset)}, run{max(r.from, end), r.to})
		}
		l.others = slices.DeleteFunc(outside, func(r run) bool { return r.from >= r.to })
	}
	l.sums, l.items = l, len(l.blocks)+len(l.others)
	return l
}

func (l *lowRank) ask() eval.Population {
	l.openES.ask()
	l.factored = eval.LowRank{Gaussian: l.population, Matrices: l.config.Matrices, Rank: l.config.Rank}
	l.asked = &l.factored
	return l.asked
}

func (l *lowRank) tell(losses []float64, spent float64) {
	for len(l.rooms) < max(1, l.workers) {
		room := new(blockRoom)
		for i := range blockTerms {
			room.terms = append(room.terms, int32(i*blockSide))
		}
		for at := 0; at < blockSide; at += l.set.Lanes {
			room.vectors = append(room.vectors, int32(at))
		}
		l.rooms = append(l.rooms, room)
	}
	l.openES.tell(losses, spent)
}

// Do sums over all members for one block or run, so the workers change no bit.
func (l *lowRank) Do(worker, item int) error {
	if item >= len(l.blocks) {
		r := l.others[item-len(l.blocks)]
		l.sum(r.from, r.to)
		return nil
	}
	b, room, rank := l.blocks[item], l.rooms[worker], l.config.Rank
	rows, columns, total := min(blockSide, b.Rows-b.row), min(blockSide, b.Columns-b.column), len(l.weights)/2*rank
	vectors := (columns + 2*l.set.Lanes - 1) / (2 * l.set.Lanes) * 2
	room.mac = kernel.MAC{In: room.vectors[:vectors], Out: room.vectors, RowStride: blockTerms, OutStride: blockSide}
	for first := 0; first < total; first += blockTerms {
		room.mac.Taps = room.terms[:min(blockTerms, total-first)]
		for k := range room.mac.Taps {
			member, start := (first+k)/rank*2, (first+k)%rank*(b.Rows+b.Columns)
			l.factored.Factors(room.factor[:rows], member, b.Matrix, start+b.row)
			l.factored.Factors(room.right[k*blockSide:][:columns], member, b.Matrix, start+b.Rows+b.column)
			weight := float32(l.odd[member/2] / math.Sqrt(float64(rank)))
			for row, a := range room.factor[:rows] {
				room.left[row*blockTerms+k] = weight * a
			}
		}
		l.set.Multiply(&room.mac, room.sums[:], room.right[:], room.left[:], rows)
		room.mac.Flags = kernel.Resume
	}
	for row := range rows {
		copy(l.first[b.Offset+(b.row+row)*b.Columns+b.column:][:columns], room.sums[row*blockSide:])
	}
	return nil
}
