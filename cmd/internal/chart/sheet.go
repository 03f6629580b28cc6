package chart

import (
	"image"
	"image/color"
	"image/png"
	"io"
	"sync"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

const dotsPerInch = 120

var (
	sans     = font.Font{Typeface: "Liberation", Variant: "Sans"}
	sansFace = sync.OnceValues(func() (*opentype.Font, error) { return opentype.Parse(liberationsansregular.TTF) })
)

// A sheet is a white picture with a painter for it.
type sheet struct {
	painter
	image *image.RGBA
}

func newSheet(width, height, fontSize vg.Length) (sheet, error) {
	face, err := sansFace()
	if err != nil {
		return sheet{}, err
	}
	canvas := vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dotsPerInch))
	fonts := font.NewCache(font.Collection{{Font: sans, Face: face}})
	style := text.Style{Color: color.Black, Font: font.From(sans, fontSize), Handler: text.Plain{Fonts: fonts}}
	return sheet{painter{draw.New(canvas), style}, canvas.Image().(*image.RGBA)}, nil
}

// writePNG compresses lightly, since a small run would otherwise spend most of its time here.
func (s sheet) writePNG(w io.Writer) error {
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, s.image)
}
