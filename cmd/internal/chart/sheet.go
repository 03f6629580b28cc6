package chart

import (
	"encoding/binary"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"sync"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

const dotsPerInch = 96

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

// writePNG takes a byte for a pixel and compresses lightly, since a small run would otherwise spend most of its time here.
func (s sheet) writePNG(w io.Writer) error {
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, paletted(s.image))
}

// paletted takes the first colours that it meets, of which no two are almost alike. Any more get the nearest of those.
func paletted(src *image.RGBA) *image.Paletted {
	const dropped = 3 // bits of each channel
	dst := image.NewPaletted(src.Rect, color.Palette{color.RGBA{255, 255, 255, 255}})
	for _, c := range palette { // The lines' own colours are there in any case.
		dst.Palette = append(dst.Palette, c)
	}
	var places [1 << (3 * (8 - dropped))]int16 // in the palette, from 1
	for i := range dst.Pix {
		pixel := binary.LittleEndian.Uint32(src.Pix[4*i:])
		if pixel == math.MaxUint32 {
			continue
		}
		c := color.RGBA{uint8(pixel), uint8(pixel >> 8), uint8(pixel >> 16), 255}
		place := &places[int(c.R>>dropped)<<(16-2*dropped)|int(c.G>>dropped)<<(8-dropped)|int(c.B>>dropped)]
		if *place == 0 && len(dst.Palette) < 256 {
			dst.Palette = append(dst.Palette, c)
			*place = int16(len(dst.Palette))
		} else if *place == 0 {
			*place = int16(dst.Palette.Index(c) + 1)
		}
		dst.Pix[i] = uint8(*place - 1)
	}
	return dst
}
