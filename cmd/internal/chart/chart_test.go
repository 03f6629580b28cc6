package chart

import (
	"bytes"
	"image/color"
	"image/png"
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestAxisHoldsAnyValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64(), 1, 3).Draw(t, "values")
		if rapid.Bool().Draw(t, "nearly constant") {
			values = []float64{values[0], math.Nextafter(values[0], 0)}
		}
		a := newAxis(noExtent.with(values), 0, 1, false)
		if n := len(a.ticks); n < 2 || n > 10 {
			t.Fatalf("%d ticks, want 2 to 10", n)
		}
		for _, tick := range a.ticks {
			v, err := strconv.ParseFloat(tick.label, 64)
			if off := math.Abs(float64(a.place(v) - a.place(tick.value))); err != nil || !(off < 1e-6) {
				t.Errorf("the tick at %g has the label %s", tick.value, tick.label)
			}
		}
		for _, v := range values {
			if at := a.place(v); !(at > 0 && at < 1) {
				t.Errorf("%g lies at %g, outside the axis", v, at)
			}
		}
	})
}

func TestOnlyFiniteValuesAreDrawn(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		y     []float64
		drawn bool
	}{
		{nil, false}, {[]float64{nan, inf, -inf}, false},
		{[]float64{nan, 1, nan}, true}, {[]float64{0, 0, 0}, true}, {[]float64{-1, -2, -3}, true},
		{[]float64{1, 1e-9, 1e-30}, true}, {[]float64{math.MaxFloat64, -math.MaxFloat64, 0}, true},
	} {
		var file bytes.Buffer
		series := Series{X: []float64{1, 2, 3}[:len(c.y)], Y: c.y}
		if err := (Figure{Title: `$\frac{$`, Panels: []Panel{{Series: []Series{series}}}}).WritePNG(&file); err != nil {
			t.Fatal(err)
		}
		image, err := png.Decode(&file)
		if err != nil {
			t.Fatal(err)
		}
		coloured := false
		for y := range image.Bounds().Dy() {
			for x := range image.Bounds().Dx() {
				pixel := color.RGBAModel.Convert(image.At(x, y)).(color.RGBA)
				coloured = coloured || pixel.R != pixel.B
			}
		}
		if coloured != c.drawn {
			t.Errorf("%v: drawn is %t, want %t", c.y, coloured, c.drawn)
		}
	}
}
