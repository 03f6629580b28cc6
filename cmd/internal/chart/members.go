package chart

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"io"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

// WriteFront plots each further objective against the first, as a PNG file.
func WriteFront(w io.Writer, f run.Front) error {
	const mostPanels = 6
	first := f.Members[f.Objectives[0]]
	figure := Figure{Title: "a front of " + spelling.Count(len(first)) + " members", Label: f.Objectives[0], Tight: true}
	for _, name := range f.Objectives[1:min(1+mostPanels, len(f.Objectives))] {
		figure.Panels = append(figure.Panels, Panel{Label: name, Series: []Series{{X: first, Y: f.Members[name], Points: true}}})
	}
	return figure.WritePNG(w)
}

// WriteArchive maps the losses over the first two descriptors, as a PNG file. Over any others it takes the least.
func WriteArchive(w io.Writer, a run.Archive) error {
	const side, barWidth vg.Length = 380, 14
	losses, across := a.Members["loss"], a.Descriptors[0]
	title := fmt.Sprintf("%s of %s cells are filled", spelling.Count(len(losses)), spelling.Count(int64(math.Round(math.Pow(float64(a.Cells), float64(len(a.Descriptors)))))))
	if len(a.Descriptors) == 1 {
		panel := Panel{Label: "loss", Series: []Series{{X: a.Members[across.Name], Y: losses, Points: true}}}
		return Figure{Title: title, Label: across.Name, Tight: true, Panels: []Panel{panel}}.WritePNG(w)
	}
	s, err := newSheet(width, marginBottom+side+header+gap, 10)
	if err != nil {
		return err
	}
	up := a.Descriptors[1]
	x := linearAxis(extent{across.Low, across.High}, marginLeft, marginLeft+side)
	y := linearAxis(extent{up.Low, up.High}, marginBottom, marginBottom+side)
	bar := newAxis(noExtent.with(losses), y.from, y.to, false)
	s.write(title, x.from, y.to+header/2, text.XLeft)
	s.frame(up.Name, x, y)
	s.labelAcross(across.Name, x)

	cell := side / vg.Length(a.Cells)
	for i := len(losses) - 1; i >= 0; i-- { // The least losses come last, and cover the others.
		left := x.from + cell*vg.Length(across.Cell(a.Members[across.Name][i], a.Cells))
		bottom := y.from + cell*vg.Length(up.Cell(a.Members[up.Name][i], a.Cells))
		s.fill(left, bottom, max(1, cell), max(1, cell), shade(float64((bar.place(losses[i])-y.from)/side)))
	}
	left := x.to + 3*gap
	for height := range int(side) {
		s.fill(left, y.from+vg.Length(height), barWidth, 1, shade(float64(height)/float64(side)))
	}
	s.write("loss", left, y.to+header/2, text.XLeft)
	for _, t := range bar.ticks {
		s.write(t.label, left+barWidth+gap, bar.place(t.value), text.XLeft)
	}
	return s.writePNG(w)
}

// shade goes from dark blue to pale yellow, in few enough steps for a file's palette.
func shade(share float64) color.RGBA {
	const steps = 40
	share = math.Round(steps*min(1, max(0, share))) / steps
	return color.RGBA{uint8(10 + 235*share*share), uint8(35 + 195*share), uint8(110 + 160*share*(1-share)), 255}
}

// fill paints a rectangle to whole pixels, so that neighbours leave no seam.
func (s sheet) fill(left, bottom, width, height vg.Length, c color.RGBA) {
	pixel := func(l vg.Length) int { return int(math.Round(l.Dots(dotsPerInch))) }
	top := s.image.Rect.Dy()
	draw.Draw(s.image, image.Rect(pixel(left), top-pixel(bottom+height), pixel(left+width), top-pixel(bottom)), image.NewUniform(c), image.Point{}, draw.Src)
}
