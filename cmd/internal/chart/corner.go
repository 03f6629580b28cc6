package chart

import (
	"image"
	"image/color"
	"io"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/nograd-go/nograd/search/run"
)

// A cell of a corner plot has so many bins along each side, each of so many pixels.
const bins, binPixels = 32, 4

// WriteCorner plots each parameter's histogram, and below those the density of each pair, as a PNG file.
func WriteCorner(w io.Writer, c run.Corner) error {
	const cell, spacing, margin = bins * binPixels, 10, 80 // in pixels
	n := len(c.Names)
	side := margin + n*(cell+spacing) + 20
	points := func(pixels int) vg.Length { return vg.Length(pixels) * vg.Inch / dotsPerInch }
	s, err := newSheet(points(side), points(side), 9)
	if err != nil {
		return err
	}
	var places [][]int8
	for i, chains := range c.Draws {
		values := slices.Concat(chains...)
		e := bulkOf(values)
		places = append(places, binsOf(values, e))
		left, top := margin+i*(cell+spacing), 20+i*(cell+spacing)
		for j := range i + 1 {
			paintCell(s.image, image.Pt(margin+j*(cell+spacing), top), places[j], places[i], i == j)
		}
		s.write(c.Names[i], points(left+cell/2), points(margin-45), text.XCenter)
		for end, value := range []float64{e.low, e.high} {
			label := strconv.FormatFloat(value, 'g', digitsFor(e), 64)
			s.write(label, points(left+end*cell), points(margin-2-14*end), []text.XAlignment{text.XLeft, text.XRight}[end])
			if i > 0 {
				s.write(label, points(margin-4), points(side-top-cell+6+end*(cell-12)), text.XRight)
			}
		}
	}
	return s.writePNG(w)
}

// bulkOf returns the range of some values without their farthest half percent at each end.
func bulkOf(values []float64) extent {
	const looked = 2000
	var some []float64
	for i := 0; i < len(values); i += 1 + len(values)/looked {
		some = append(some, values[i])
	}
	if some == nil {
		return extent{}
	}
	slices.Sort(some)
	return extent{some[len(some)/200], some[len(some)-1-len(some)/200]}
}

// digitsFor returns as many as tell the ends of a range apart.
func digitsFor(e extent) int {
	if ratio := max(-e.low, e.high) / (e.high - e.low); ratio > 1 && finite(ratio) {
		return 3 + int(math.Log10(ratio))
	}
	return 3
}

// binsOf returns each value's bin, or −1.
func binsOf(values []float64, e extent) []int8 {
	places := make([]int8, len(values))
	for i, v := range values {
		places[i] = -1
		if share := (v - e.low) / (e.high - e.low); share >= 0 && share <= 1 {
			places[i] = int8(min(bins-1, share*bins))
		}
	}
	return places
}

// paintCell shades a pair's density or, on the diagonal, fills the bars of a histogram.
func paintCell(dst *image.RGBA, corner image.Point, across, up []int8, isDiagonal bool) {
	var counts [bins][bins]float64
	most := 1.0
	for i, x := range across {
		if y := up[i]; x >= 0 && y >= 0 {
			counts[x][y]++
			most = max(most, counts[x][y])
		}
	}
	const paper, cell = 245, bins * binPixels
	mix := func(ink uint8, share float64) uint8 { return uint8(paper + share*(float64(ink)-paper)) }
	for y := range cell {
		for x := 0; x < cell; x += binPixels {
			share := math.Sqrt(counts[x/binPixels][y/binPixels] / most)
			if isDiagonal {
				share = min(1, max(0, counts[x/binPixels][x/binPixels]/most*cell-float64(y)))
			}
			shade := color.RGBA{mix(palette[0].R, share), mix(palette[0].G, share), mix(palette[0].B, share), 255}
			for pixel := range binPixels {
				dst.SetRGBA(corner.X+x+pixel, corner.Y+cell-1-y, shade)
			}
		}
	}
}
