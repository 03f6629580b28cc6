package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// layout places a value in the arena as [vector of samples][y][x][c][lane].
// Channels lie together, so that a convolution reads short, dense runs. The
// zero padding that later convolutions read is part of the buffer.
type layout struct {
	plan.Dims
	top, left  int // padding before the value
	rows, cols int // with all padding
	lanes      int
	pixel      int // distance between columns
	size       int // of one vector of samples
	id         int // the value's number
}

// at returns where an element lies, from the start of its vector of samples.
func (l *layout) at(c, y, x int) int { return ((y+l.top)*l.cols+x+l.left)*l.pixel + c*l.lanes }

// element is at for the i'th element in row-major order.
func (l *layout) element(i int) int { return l.at(i/(l.H*l.W), i/l.W%l.H, i%l.W) }

// elements returns where each element lies, in row-major order.
func (l *layout) elements() []int32 {
	at := make([]int32, 0, l.Size())
	for c := range l.C {
		for y := range l.H {
			for x := range l.W {
				at = append(at, int32(l.at(c, y, x)))
			}
		}
	}
	return at
}

// border returns the spans of padding in one vector of samples.
func (l *layout) border() (spans [][2]int) {
	start := 0
	for y := range l.H + 1 {
		end := l.size
		if y < l.H {
			end = l.at(0, y, 0)
		}
		if end > start {
			spans = append(spans, [2]int{start, end})
		}
		start = l.at(0, y, l.W)
	}
	return spans
}

// Addresses that are a multiple of wayBytes apart compete for one set of the first
// cache. Pixels that would be so are moved apart by skewBytes, an odd number of lines.
const wayBytes, skewBytes = 4096, 9 * 64

// layOut pads each value for its readers, chooses the tile, and packs the arena.
func (g *Program) layOut() {
	for i, v := range g.plan.Values {
		g.values = append(g.values, layout{id: i, Dims: v.Dims, rows: v.H, cols: v.W, lanes: g.set.Lanes, pixel: v.C * g.set.Lanes})
	}
	windowed := make([]bool, len(g.values))
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; s.Windowed() {
			in := &g.values[s.In[0]]
			windowed[s.In[0]], windowed[s.Out[0]] = true, true
			h, w := s.Reach()
			in.top, in.left = max(in.top, s.Y.Pad), max(in.left, s.X.Pad)
			in.rows, in.cols = max(in.rows, h), max(in.cols, w)
		}
	}
	g.matchCarried(windowed)
	sizes := make([]int, len(g.values))
	for i := range g.values {
		l := &g.values[i]
		l.rows, l.cols = l.rows+l.top, l.cols+l.left
		if l.pixel%(wayBytes/4/8) == 0 && l.pixel >= wayBytes/4/2 && l.rows*l.cols > 1 {
			l.pixel += skewBytes / 4
		} else if l.pixel%(wayBytes/4/16) == 0 && l.rows*l.cols*l.pixel > wayBytes && !windowed[i] { // Its sums run from pixel to pixel.
			l.pixel += kernel.MaxLanes
		}
		l.size = l.rows * l.cols * l.pixel
		sizes[i] = l.size
	}
	if g.piece > 0 {
		sizes[0] = 0
	}
	offsets, total := g.plan.Place(sizes, g.plan.LastReaders())
	if g.vectors == 0 {
		g.vectors = g.tileVectors(total)
	}
	for _, offset := range offsets {
		g.offsets = append(g.offsets, offset*g.vectors)
	}
	if g.size = total * g.vectors; g.piece > 0 {
		g.offsets[0], g.size = g.size, g.size+streamPositions*g.piece*g.set.Lanes
	}
}

// matchCarried gives the same padding to values that change places. A value may do so with two others, in a scan within a loop.
func (g *Program) matchCarried(windowed []bool) {
	scans := g.plan.Scans()
	for range 1 + graph.MaxDepth {
		for _, scan := range scans {
			for _, c := range scan.Carried {
				a, b := &g.values[c.Now], &g.values[c.Next]
				a.top, a.left, a.rows, a.cols = max(a.top, b.top), max(a.left, b.left), max(a.rows, b.rows), max(a.cols, b.cols)
				b.top, b.left, b.rows, b.cols = a.top, a.left, a.rows, a.cols
				windowed[c.Now] = windowed[c.Now] || windowed[c.Next]
				windowed[c.Next] = windowed[c.Now]
			}
		}
	}
}

// tiled repeats offsets within one vector of samples for each vector of a tile.
func (g *Program) tiled(offsets []int32, l *layout) []int32 {
	all := make([]int32, 0, g.vectors*len(offsets))
	for v := range g.vectors {
		for _, at := range offsets {
			all = append(all, at+int32(v*l.size))
		}
	}
	return all
}

// starts returns where each run along W starts, or else each run of channels, in a tile.
func (g *Program) starts(l *layout, alongW bool) []int32 {
	part := *l
	if alongW {
		part.W = 1
	} else {
		part.C = 1
	}
	return g.tiled(part.elements(), l)
}

// stride returns the distance between the elements of such a run.
func (l *layout) stride(alongW bool) int {
	if alongW {
		return l.pixel
	}
	return l.lanes
}
