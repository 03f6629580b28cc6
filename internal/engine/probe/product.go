package probe

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/memory"
)

// The register blocks of a product have blockVectors vectors, and an item of work has up to itemVectors by itemChannels.
const blockVectors, itemVectors, itemChannels = 2, 16, 132

// A product is the sum, over samples and positions, of a layer's credits times its inputs. The main kernel does it with
// neighbouring inputs in the lanes and the samples as taps. For that each sample's inputs are turned to lie together, channels last and padded.
type product struct {
	inputs  int     // the first row
	sources []int32 // for each turned place, the input's element, or −1 for zero
	width   int     // of a turned sample
	taps    []int32 // the turned place that each weight of a channel meets, at the first position and in the first group

	positions           []int32 // likewise for each position
	channels, groups    int
	channelRows, placed int // the rows between the credits of neighbouring channels, and positions

	// For a set of kernels.
	turned           []float32
	from             []int32 // sources, as places among the rows
	samples          []int32 // where each lies in turned
	vectors          []int32 // where each starts; together they cover the taps
	weightAt         []int32 // by lane of those, where its weight lies from the channel's first, or absent
	adjoin           []bool  // by item, whether its weights lie as its lanes do
	perItem, columns int     // vectors in an item, and items across a channel
}

const absent = -1 << 31

func newProduct(layer *graph.Node) product {
	x, w := layer.Args[0], layer.Args[1]
	p := product{channels: w.Shape[0], groups: layer.Groups}
	if layer.Windows == nil {
		p.sources, p.taps, p.channelRows, p.placed = ramp(x.Size(), 1), ramp(w.Shape[1], 1), 1, p.channels
		p.positions = ramp(x.Size()/w.Shape[1], w.Shape[1])
	} else {
		p.slide(layer)
	}
	// Samples lie an odd number of cache lines apart, and a vector may start at the last place.
	p.width = (len(p.sources)+kernel.MaxLanes+15)/16*16 | 16
	return p
}

func (p *product) slide(layer *graph.Node) {
	last := func(list []int) (int, int) { return append([]int{1}, list...)[len(list)-1], list[len(list)-1] }
	shape, windows := layer.Args[0].Shape, append([]graph.Window{{Kernel: 1, Stride: 1, Dilation: 1}}, layer.Windows...)
	wy, wx, channels := windows[len(windows)-2], windows[len(windows)-1], shape[0]
	h, w := last(shape[1:])
	at := func(c, y, x int) int32 { return int32((y*(w+2*wx.Pad)+x)*channels + c) }
	p.sources = slices.Repeat([]int32{-1}, int(at(0, h+2*wy.Pad, 0)))
	for i := range channels * h * w {
		p.sources[at(i/(h*w), i/w%h+wy.Pad, i%w+wx.Pad)] = int32(i)
	}
	for i := range graph.Size(layer.Taps()) {
		p.taps = append(p.taps, at(i/(wy.Kernel*wx.Kernel), i/wx.Kernel%wy.Kernel*wy.Dilation, i%wx.Kernel*wx.Dilation))
	}
	rows, cols := last(layer.Shape[1:])
	for i := range rows * cols {
		p.positions = append(p.positions, at(0, i/cols*wy.Stride, i%cols*wx.Stride))
	}
	p.channelRows, p.placed = rows*cols, 1
}

// ramp returns the first n multiples of step.
func ramp(n, step int) []int32 {
	r := make([]int32, n)
	for i := range r {
		r[i] = int32(i * step)
	}
	return r
}

// cover chooses the vectors, and divides them among items.
func (s *site) cover(lanes int) {
	order := ramp(len(s.taps), 1)
	slices.SortFunc(order, func(a, b int32) int { return int(s.taps[a] - s.taps[b]) })
	add := func(start int32) {
		s.vectors, s.weightAt = append(s.vectors, start), append(s.weightAt, slices.Repeat([]int32{absent}, lanes)...)
	}
	for _, k := range order {
		if n := len(s.vectors); n == 0 || int(s.taps[k]-s.vectors[n-1]) >= lanes {
			add(s.taps[k])
		}
		s.weightAt[len(s.weightAt)-lanes+int(s.taps[k]-s.vectors[len(s.vectors)-1])] = int32(placeOf(s.Weight, int(k)) - placeOf(s.Weight, 0))
	}
	for len(s.vectors)%blockVectors != 0 {
		add(0)
	}
	s.perItem = min(itemVectors, ceilDiv(len(s.vectors), 8*blockVectors)*blockVectors)
	for at := range slices.Chunk(s.weightAt, s.perItem*lanes) {
		s.adjoin = append(s.adjoin, at[0] != absent && slices.EqualFunc(at, ramp(len(at), 1), func(a, i int32) bool { return a == at[0]+i }))
	}
	s.columns = len(s.adjoin)
}

// layOutTurned reserves the turned inputs of so many samples. The rows are stride apart, and the one at zero holds zeros.
func (s *site) layOutTurned(samples, stride, zero int) {
	s.turned, s.samples = memory.Aligned[float32](samples*s.width), ramp(samples, s.width)
	s.from = slices.Repeat([]int32{int32(zero * stride)}, ceilDiv(len(s.sources), 8)*8)
	for i, source := range s.sources {
		if source >= 0 {
			s.from[i] = int32((s.inputs + int(source)) * stride)
		}
	}
}

// turn lays out the inputs of so many samples, a multiple of four, from first on.
func (e *Estimator) turn(s *site, first, samples int) {
	for i := 0; i < len(s.from); i += 8 {
		e.set.Turn(s.turned[first*s.width+i:], e.memory[first:], s.from[i:], samples, s.width)
	}
}

func (s *site) multiplies() bool { return s.Weight != nil && s.Layer.Op == graph.Contract }

// scatter is the product of a Lookup, each of whose outputs is one weight.
func (e *Estimator) scatter(s *site, slope []float32) {
	rows, width := s.Weight.Shape[0], s.Weight.Shape[1]
	for p := range s.Layer.Args[0].Size() {
		for sample, token := range e.row(s.inputs + p)[:e.samples] {
			row, ok := graph.Row(token, rows)
			for k := 0; ok && k < width; k++ {
				slope[s.Weight.Offset+row*width+k] += e.row(s.credit + p*width + k)[sample]
			}
		}
	}
}

// productJob adds a site's product to the slopes. No two items share a weight, and each takes the samples in order.
type productJob struct {
	*Estimator
	site  *site
	slope []float32
}

func (j *productJob) items() int {
	s := j.site
	return s.groups * ceilDiv(s.channels/s.groups, itemChannels) * max(1, s.columns)
}

func (j *productJob) Do(worker, item int) error {
	s, inGroup := j.site, j.site.channels/j.site.groups
	column, band, bands := item%max(1, s.columns), item/max(1, s.columns), ceilDiv(inGroup, itemChannels)
	group, first := band/bands, band%bands*itemChannels
	first, channels := group*inGroup+first, min(itemChannels, inGroup-first)
	if s.Bias != nil { // Each column takes a share.
		for c := first + column; c < first+channels; c += max(1, s.columns) {
			j.slope[placeOf(s.Bias, c)] += j.creditOf(c)
		}
	}
	if s.Weight != nil {
		j.multiply(&j.workers[worker], group*s.Layer.Args[1].Shape[1], first, channels, column)
	}
	return nil
}

func (j *productJob) creditOf(channel int) (total float32) {
	s := j.site
	for p := range s.positions {
		total += sum(j.row(s.credit + channel*s.channelRows + p*s.placed)[:j.samples])
	}
	return total
}

func (j *productJob) multiply(w *worker, origin, first, channels, column int) {
	s, lanes := j.site, j.set.Lanes
	vectors := s.vectors[column*s.perItem : min(len(s.vectors), (column+1)*s.perItem)]
	width := len(vectors) * lanes
	w.mac = kernel.MAC{Taps: s.samples[:j.samples], In: vectors, Out: j.lanes, RowStride: s.channelRows * j.stride, OutStride: width}
	for p, at := range s.positions {
		w.mac.Weights = (s.credit + first*s.channelRows + p*s.placed) * j.stride
		j.set.Multiply(&w.mac, w.sums, s.turned[origin+int(at):], j.memory, channels)
		w.mac.Flags = kernel.Resume
	}
	places := s.weightAt[column*s.perItem*lanes:][:width]
	for c := range channels {
		sums, start := w.sums[c*width:][:width], placeOf(s.Weight, (first+c)*len(s.taps))
		if s.adjoin[column] {
			j.set.AddScaled(j.slope[start+int(places[0]):][:width], sums, 1)
			continue
		}
		for i, at := range places {
			if at != absent {
				j.slope[start+int(at)] += sums[i]
			}
		}
	}
}

// sum adds in an order that depends on the length alone.
func sum(x []float32) float32 {
	var a, b, c, d float32
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
	}
	for _, v := range x {
		a += v
	}
	return a + b + (c + d)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
