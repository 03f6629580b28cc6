package array

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func checkWrite[T float32 | float64](t *testing.T, name string, shape []int, data []T) {
	t.Helper()
	var got bytes.Buffer
	if err := Write(&got, shape, data); err != nil {
		t.Fatal(err)
	}
	if want := fixture(name); !bytes.Equal(got.Bytes(), want) {
		t.Errorf("%s:\n got %q\nwant %q", name, got.Bytes(), want)
	}
}

func TestWriteMatchesNumPy(t *testing.T) {
	checkWrite(t, "ramp-f4.npy", []int{2, 3, 4}, ramp[float32](24))
	checkWrite(t, "ramp-f8.npy", []int{2, 3, 4}, ramp[float64](24))
	checkWrite(t, "vector.npy", []int{3}, []float64{0.1, -2.5, 1e300})
	checkWrite(t, "scalar.npy", nil, []float64{0.1})
}

func TestStreamedWriteReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := rapid.SliceOfN(rapid.IntRange(0, 4), 1, 4).Draw(t, "shape")
		data := rapid.SliceOfN(rapid.Float32(), Size(shape), Size(shape)).Draw(t, "data")
		var file bytes.Buffer
		must(0, WriteHeader[float32](&file, shape))
		if file.Len()%64 != 0 {
			t.Fatalf("the data starts at byte %d", file.Len())
		}
		for part := range slices.Chunk(data, 5) {
			must(0, WriteData(&file, part))
		}
		a, err := decode(&file)
		if err != nil || !slices.Equal(a.Shape, shape) || !slices.Equal(a.Floats, data) {
			t.Fatalf("got %+v, %v", a, err)
		}
	})
}

func TestWriteDataDoesNotAllocate(t *testing.T) {
	if hostIsBigEndian {
		t.Skip("values are swapped in a copy")
	}
	data := ramp[float32](100)
	if n := testing.AllocsPerRun(10, func() { must(0, WriteData(io.Discard, data)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestWriteMisuse(t *testing.T) {
	if err := WriteHeader[float32](io.Discard, []int{-1}); err == nil {
		t.Error("wrote a negative axis")
	}
	defer func() {
		if got, want := recover(), "array: 5 values for shape [2, 3], which has 6"; got != want {
			t.Errorf("panic %q, want %q", got, want)
		}
	}()
	must(0, Write(io.Discard, []int{2, 3}, ramp[float32](5)))
}
