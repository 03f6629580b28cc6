// Package chart draws line charts as PNG, from any numbers at all.
//
// It uses gonum/plot's canvas and not its root package, which parses a dozen
// fonts when the program starts, and so would add megabytes to every command.
package chart

import (
	"image/color"
	"io"
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Figure is panels, one above another, that share their horizontal axis. All its text is plain, never markup.
type Figure struct {
	Title  string
	Label  string // of the horizontal axis
	Tight  bool   // that axis need not reach zero
	Panels []Panel
}

// A Panel's scale is logarithmic if its values are positive and span more than two powers of ten.
type Panel struct {
	Label  string
	Linear bool     // whatever its values
	Series []Series // coloured by their place
}

// A Series is a line, with gaps where Y is not finite.
type Series struct {
	Name string // for the legend, if not empty
	X, Y []float64

	// Sparse marks each finite value, and joins them across the gaps.
	Sparse bool

	// Points marks each value, and joins none. Upper, if set, makes a band from Y up to it.
	Points bool
	Upper  []float64
}

// Empty reports whether the panel has no finite value.
func (p Panel) Empty() bool { return p.extent().empty() }

func (p Panel) extent() extent {
	e := noExtent
	for _, s := range p.Series {
		e = e.with(s.Y).with(s.Upper)
	}
	return e
}

// Sizes, in points.
const (
	width, plotHeight    vg.Length = 600, 220
	marginLeft           vg.Length = 80
	marginRight          vg.Length = 30
	marginBottom, header vg.Length = 42, 26
	gap                  vg.Length = 6
)

// palette is Okabe and Ito's, whose colours stay distinct for the colour-blind.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255},
}

var (
	gridLine  = draw.LineStyle{Color: color.Gray{Y: 228}, Width: 0.5}
	frameLine = draw.LineStyle{Color: color.Gray{Y: 110}, Width: 0.5}
)

// WritePNG draws the figure.
func (f Figure) WritePNG(w io.Writer) error {
	top := marginBottom + vg.Length(len(f.Panels))*(plotHeight+header)
	p, err := newSheet(width, top+gap, 10)
	if err != nil {
		return err
	}

	span := noExtent
	if !f.Tight {
		span = span.with([]float64{0})
	}
	for _, panel := range f.Panels {
		for _, s := range panel.Series {
			span = span.with(s.X)
		}
	}
	if span.empty() {
		span = extent{}
	}
	x := linearAxis(span, marginLeft, width-marginRight)
	p.write(f.Title, x.from, top-header/2, text.XLeft)
	for _, panel := range f.Panels {
		top -= header + plotHeight
		p.panel(panel, x, newAxis(panel.extent(), top, top+plotHeight, panel.Linear))
	}
	p.labelAcross(f.Label, x)
	return p.writePNG(w)
}

type painter struct {
	draw.Canvas
	style text.Style
}

func (p painter) write(s string, x, y vg.Length, align text.XAlignment) {
	p.style.XAlign, p.style.YAlign = align, text.YCenter
	p.FillText(p.style, vg.Point{X: x, Y: y}, s)
}

// labelAcross writes below the lowest panel.
func (p painter) labelAcross(label string, x axis) {
	for _, t := range x.ticks {
		p.write(t.label, x.place(t.value), marginBottom-2*gap, text.XCenter)
	}
	p.write(label, (x.from+x.to)/2, 2*gap, text.XCenter)
}

// frame draws a panel's grid, and its vertical axis with that label.
func (p painter) frame(label string, x, y axis) {
	upright := p
	upright.style.Rotation = math.Pi / 2
	upright.write(label, 2*gap, (y.from+y.to)/2, text.XCenter)
	for _, t := range x.ticks {
		p.StrokeLine2(gridLine, x.place(t.value), y.from, x.place(t.value), y.to)
	}
	for _, t := range y.ticks {
		p.StrokeLine2(gridLine, x.from, y.place(t.value), x.to, y.place(t.value))
		p.write(t.label, x.from-gap, y.place(t.value), text.XRight)
	}
	p.StrokeLines(frameLine, []vg.Point{{X: x.from, Y: y.to}, {X: x.from, Y: y.from}, {X: x.to, Y: y.from}})
}

func (p painter) panel(panel Panel, x, y axis) {
	p.frame(panel.Label, x, y)
	if panel.Empty() {
		p.write("no finite values", (x.from+x.to)/2, (y.from+y.to)/2, text.XCenter)
	}

	right, level := x.to, y.to+header/2
	for i, s := range panel.Series {
		line := draw.LineStyle{Color: palette[i%len(palette)], Width: 1}
		if p.series(s, line, x, y) && s.Name != "" {
			p.write(s.Name, right, level, text.XRight)
			right -= p.style.Width(s.Name) + gap
			p.StrokeLine2(line, right-3*gap, level, right, level)
			right -= 6 * gap
		}
	}
}

// series reports whether there was anything to draw.
func (p painter) series(s Series, line draw.LineStyle, x, y axis) (drawn bool) {
	if s.Upper != nil {
		p.band(s, line, x, y)
		p.series(Series{X: s.X, Y: s.Upper}, line, x, y)
	}
	var run []vg.Point
	flush := func() {
		const piece = 12 // points; the rasterizer's time grows as the square of a line's crossings of a row
		for first := 0; first < len(run)-1 && !s.Points; first += piece {
			p.StrokeLines(line, run[first:min(len(run), first+piece+1)])
		}
		if s.Sparse || s.Points || len(run) == 1 {
			for _, point := range run {
				p.DrawGlyphNoClip(draw.GlyphStyle{Color: line.Color, Radius: 2, Shape: draw.CircleGlyph{}}, point)
			}
		}
		run = run[:0]
	}
	for i, v := range s.Y {
		if finite(v) && finite(s.X[i]) {
			run, drawn = append(run, vg.Point{X: x.place(s.X[i]), Y: y.place(v)}), true
		} else if !s.Sparse {
			flush()
		}
	}
	flush()
	return drawn
}

func (p painter) band(s Series, line draw.LineStyle, x, y axis) {
	var lower, upper []vg.Point
	for i, v := range s.X {
		if finite(v) && finite(s.Y[i]) && finite(s.Upper[i]) {
			lower, upper = append(lower, vg.Point{X: x.place(v), Y: y.place(s.Y[i])}), append(upper, vg.Point{X: x.place(v), Y: y.place(s.Upper[i])})
		}
	}
	slices.Reverse(upper)
	tint := color.NRGBAModel.Convert(line.Color).(color.NRGBA)
	tint.A = 48
	p.FillPolygon(tint, append(lower, upper...))
}
