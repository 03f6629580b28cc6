//go:build unix

package array

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"testing"
)

func TestMapGivesWhatReadDoes(t *testing.T) {
	data, shape := little(ramp[float32](minMappedBytes/4)), []int{4, minMappedBytes / 16}
	offset := func(remainder int) []byte {
		text := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%d,)}", len(data)/4)
		for len(rawNPY(text, nil))%4 != remainder {
			text += " "
		}
		return rawNPY(text, data)
	}
	octets := npy("|u1", false, []int{len(data)}, data)
	for name, c := range map[string]struct {
		content []byte
		mapped  bool
	}{
		"float32":    {offset(0), !hostIsBigEndian},
		"uint8":      {octets, true},
		"IDX":        {idx(0x08, []uint32{4, minMappedBytes / 4}, data), true},
		"misaligned": {offset(1), false},
		"Fortran":    {npy("<f4", true, shape, data), false},
		"int32":      {npy("<i4", false, shape, data), false},
		"bool":       {npy("|b1", false, []int{len(data)}, data), false},
		"gzip":       {gzipped(npy("|u1", false, []int{len(data)}, make([]byte, len(data)))), false},
		"small":      {npy("|u1", false, []int{len(data) - 1}, data[1:]), false},
		"truncated":  {octets[:len(octets)-1], false},
		"too long":   {append(slices.Clip(octets), 0), false},
	} {
		t.Run(name, func(t *testing.T) {
			path := save(t, c.content)
			want, wantErr := Read(path)
			var got Array
			var err error
			taken := allocated(func() { got, err = Map(path) })
			if err == nil && c.mapped != (taken < minMappedBytes/2) {
				t.Errorf("took %d bytes; want mapped = %v", taken, c.mapped)
			}
			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			runtime.GC() // The values outlive the file's name and its descriptor.
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || got.Name != want.Name || !slices.Equal(got.Shape, want.Shape) ||
				len(got.Floats) != len(want.Floats) || !bytes.Equal(Memory(got), Memory(want)) {
				t.Errorf("got %s of shape %v, %v; Read gives other values, or shape %v, %v", got.Name, got.Shape, err, want.Shape, wantErr)
			}
		})
	}
}

func TestMapTakesAFileLargerThanMemory(t *testing.T) {
	if runtime.GOOS != "linux" || math.MaxInt == math.MaxInt32 {
		t.Skip("needs sparse files and 64-bit addresses")
	}
	shape := []int{1 << 20, 1 << 20}
	start := npy("|u1", false, shape, nil)
	path := save(t, start)
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	_, err := file.WriteAt([]byte{7}, int64(len(start)+Size(shape)-1))
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	if err != nil {
		t.Skipf("cannot make a sparse file of 1 TiB: %v", err)
	}
	if a := must(Map(path)); !slices.Equal(a.Shape, shape) || a.At(0) != 0 || a.At(Size(shape)-1) != 7 {
		t.Errorf("got shape %v, and values from %v to %v", a.Shape, a.At(0), a.At(Size(shape)-1))
	}
}
