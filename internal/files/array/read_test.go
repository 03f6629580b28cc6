package array

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// must is for steps of a test's set-up that cannot fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fixture(name string) []byte {
	return must(os.ReadFile(filepath.Join("testdata", name)))
}

func save(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func rawNPY(header string, data []byte) []byte {
	head := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
	return slices.Concat(head, []byte(header), data)
}

func npy(descr string, fortran bool, shape []int, data []byte) []byte {
	order, axes := "False", ""
	if fortran {
		order = "True"
	}
	for _, n := range shape {
		axes += fmt.Sprint(n, ", ")
	}
	return rawNPY(fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", descr, order, axes), data)
}

func idx(code byte, shape []uint32, data []byte) []byte {
	return slices.Concat([]byte{0, 0, code, byte(len(shape))}, big(shape), data)
}

func little(values any) []byte { return must(binary.Append(nil, binary.LittleEndian, values)) }
func big(values any) []byte    { return must(binary.Append(nil, binary.BigEndian, values)) }

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write(content))
	must(0, w.Close())
	return out.Bytes()
}

func asFile(content []byte) io.Reader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

func asPipe(content []byte) io.Reader {
	return iotest.HalfReader(bytes.NewReader(content))
}

// routes are the ways in which content can arrive.
var routes = []struct {
	name string
	open func(content []byte) io.Reader
}{
	{"file", asFile},
	{"pipe", asPipe},
	{"gzip file", func(c []byte) io.Reader { return asFile(gzipped(c)) }},
	{"gzip pipe", func(c []byte) io.Reader { return asPipe(gzipped(c)) }},
	{"gzip members", func(c []byte) io.Reader {
		return asFile(slices.Concat(gzipped(c[:len(c)/2]), gzipped(c[len(c)/2:])))
	}},
}

// allocated returns the bytes that f takes from the heap.
func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func ramp[T element](n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(i)
	}
	return values
}

func TestReadNumPyFiles(t *testing.T) {
	paths := must(filepath.Glob("testdata/ramp-*.npy"))
	if len(paths) == 0 {
		t.Fatal("no files")
	}
	for _, path := range paths {
		a, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		if a.Name != path || !slices.Equal(a.Shape, []int{2, 3, 4}) || !slices.Equal(a.Float32s(), ramp[float32](24)) {
			t.Errorf("%s: got %+v", path, a)
		}
		if a.Len() != 2 || a.Width() != 12 || a.At(17) != 17 {
			t.Errorf("%s: Len %d, Width %d, At(17) %v", path, a.Len(), a.Width(), a.At(17))
		}
		if isBytes := strings.HasSuffix(path, "u1.npy"); (a.Bytes != nil) != isBytes || (a.Floats != nil) == isBytes {
			t.Errorf("%s: the wrong slice is set in %+v", path, a)
		}
		values, shape, err := ReadFloat64(path)
		if err != nil || !slices.Equal(shape, a.Shape) || !slices.Equal(values, ramp[float64](24)) {
			t.Errorf("%s: ReadFloat64 = %v, %v, %v", path, values, shape, err)
		}
	}
}

func TestReadFloat64DoesNotRound(t *testing.T) {
	got, _, err := ReadFloat64("testdata/vector.npy")
	if want := []float64{0.1, -2.5, 1e300}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestReadValues(t *testing.T) {
	inf := float32(math.Inf(1))
	for _, test := range []struct {
		name    string
		content []byte
		shape   []int
		want    []float32
	}{
		{"bool", fixture("bool.npy"), []int{3}, []float32{1, 0, 1}},
		{"bool stored as 255", npy("|b1", false, []int{2}, []byte{255, 0}), []int{2}, []float32{1, 0}},
		{"scalar", fixture("scalar.npy"), []int{1}, []float32{0.1}},
		{"no samples", npy("<f8", true, []int{0, 3}, nil), []int{0, 3}, nil},
		{"Python 2", rawNPY("{u'descr': u'|u1', 'fortran_order': False, 'shape': (1L, 2L), }", []byte{4, 5}), []int{1, 2}, []float32{4, 5}},
		{"another writer", rawNPY(`{"shape":(2),"fortran_order":False,"descr":"<u1"}`, []byte{4, 5}), []int{2}, []float32{4, 5}},
		{
			"edges of float32",
			npy("<f8", false, []int{3}, little([]float64{math.Nextafter(0x1.ffffffp127, 0), math.Inf(-1), 1e-300})),
			[]int{3}, []float32{math.MaxFloat32, -inf, 0},
		},
		{"IDX uint8", idx(0x08, []uint32{1, 2}, []byte{1, 255}), []int{1, 2}, []float32{1, 255}},
		{"IDX int8", idx(0x09, []uint32{2}, []byte{1, 255}), []int{2}, []float32{1, -1}},
		{"IDX int16", idx(0x0b, []uint32{2}, big([]int16{300, -2})), []int{2}, []float32{300, -2}},
		{"IDX int32", idx(0x0c, []uint32{2}, big([]int32{70000, -2})), []int{2}, []float32{70000, -2}},
		{"IDX float32", idx(0x0d, []uint32{2}, big([]float32{0.1, -2})), []int{2}, []float32{0.1, -2}},
		{"IDX float64", idx(0x0e, []uint32{2}, big([]float64{0.1, -2})), []int{2}, []float32{0.1, -2}},
	} {
		for _, route := range routes {
			a, err := decode(route.open(test.content))
			if err != nil || !slices.Equal(a.Shape, test.shape) || !slices.Equal(a.Float32s(), test.want) {
				t.Errorf("%s by %s: got %+v, %v; want %v", test.name, route.name, a, err, test.want)
			}
		}
	}
}

// checkLayouts stores random values of type T in every order, and reads them
// back by every route. The largest arrays span several chunks.
func checkLayouts[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](t *testing.T, code string) {
	t.Run(code, rapid.MakeCheck(func(t *rapid.T) {
		rows := rapid.SampledFrom([]int{1, 2, 3, 7, 50, 1001}).Draw(t, "rows")
		shape := append([]int{rows}, rapid.SliceOfN(rapid.IntRange(1, 5), 0, 3).Draw(t, "axes")...)
		fortran := rapid.Bool().Draw(t, "fortran")
		order := rapid.SampledFrom([]string{"<", ">"}).Draw(t, "byte order")
		route := routes[rapid.IntRange(0, len(routes)-1).Draw(t, "route")]
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))

		stored, want := make([]T, Size(shape)), make([]float32, Size(shape))
		for i := range want {
			at := i
			if fortran {
				at = 0
				for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
					at += rest % shape[axis] * Size(shape[:axis])
					rest /= shape[axis]
				}
			}
			stored[at] = T(int64(random.Uint64()))
			want[i] = float32(stored[at])
		}
		data := little(stored)
		if order == ">" {
			data = big(stored)
		}
		a, err := decode(route.open(npy(order+code, fortran, shape, data)))
		if err != nil || !slices.Equal(a.Shape, shape) || !slices.Equal(a.Float32s(), want) {
			t.Fatalf("misread: shape %v, error %v", a.Shape, err)
		}
	}))
}

func TestLayouts(t *testing.T) {
	checkLayouts[int8](t, "i1")
	checkLayouts[int16](t, "i2")
	checkLayouts[int32](t, "i4")
	checkLayouts[int64](t, "i8")
	checkLayouts[uint8](t, "u1")
	checkLayouts[uint16](t, "u2")
	checkLayouts[uint32](t, "u4")
	checkLayouts[uint64](t, "u8")
	checkLayouts[float32](t, "f4")
	checkLayouts[float64](t, "f8")
}

func TestReadRealPipe(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no /dev/fd")
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	must(w.Write(gzipped(fixture("ramp-f4.npy"))))
	must(0, w.Close())
	a, err := Read(fmt.Sprint("/dev/fd/", r.Fd()))
	must(0, r.Close())
	if err != nil || !slices.Equal(a.Floats, ramp[float32](24)) {
		t.Errorf("got %v, %v", a.Floats, err)
	}
}

func TestRefusals(t *testing.T) {
	good := fixture("ramp-f4.npy")
	badSum := gzipped(npy("|u1", false, []int{200_000}, ramp[uint8](200_000)))
	badSum[len(badSum)-8]++
	tooLarge := little([]float64{0, 0, 0, -0x1.ffffffp127, 0, 0})
	for _, test := range []struct {
		content []byte
		want    string
	}{
		{nil, "is empty"},
		{gzipped(nil), "decompresses to nothing"},
		{fixture("complex.npy"), `complex numbers (dtype "<c16")`},
		{fixture("strings.npy"), "strings"},
		{fixture("objects.npy"), "Python objects"},
		{fixture("structured.npy"), "structured array"},
		{gzipped(fixture("archive.npz")), ".npz file in gzip"},
		{npy("<f16", false, []int{0}, nil), `unsupported type (dtype "<f16")`},
		{[]byte("\ufeffa,b\r\n1,2\r\n"), "is text, such as CSV"},
		{[]byte("\xff\xfe1\x00,\x002\x00"), "is text, such as CSV"},
		{gzipped([]byte("1,2\n")), "decompresses to text"},
		{gzipped(gzipped(good)), "decompresses to a gzip file"},
		{[]byte("\x80\x04\x95\x00"), "pickle"},
		{[]byte("version https://git-lfs"), "git lfs pull"},
		{little([]float32{1, 2, 3}), "starting with the bytes 00 00 80 3f 00 00 00 40;"},
		{[]byte("\x93NUMPY\x04\x00"), "version 4.0"},
		{[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"), "header of 4294967295 bytes"},
		{good[:50], "ends inside the header, after 50 bytes"},
		{good[:len(good)-5], "promises 96 bytes of data (float32 of shape [2, 3, 4]), but only 91 follow"},
		{slices.Concat(good, good), "expected one array"},
		{gzipped(good)[:40], "compressed data ends early"},
		{badSum, "is damaged"},
		{rawNPY("{'descr': '<f4', 'shape': ()}", nil), `lacks the key "fortran_order"`},
		{rawNPY("{'des\ncr': 1}", nil), `has the key "des\ncr"`},
		{rawNPY("{'descr", nil), "expected a quoted string"},
		{rawNPY("{'fortran_order': 0}", nil), "expected True or False"},
		{rawNPY("{'shape': (1 2)}", nil), `at "2)}"; expected ")"`},
		{rawNPY("{} x", nil), "expected nothing more"},
		{npy("<f4", false, []int{-1}, nil), "expected the length of an axis"},
		{npy("<f4", false, make([]int, 65), nil), "65 axes"},
		{npy("<f4", false, []int{0, 1 << 30, 1 << 30, 1 << 30}, nil), "more than any file holds"},
		{npy("<f8", false, []int{2, 3}, tooLarge), "at [1, 0] is too large for float32"},
		{npy("<f8", true, []int{2, 3}, tooLarge), "at [1, 1] is too large for float32"},
	} {
		path := save(t, test.content)
		_, err := Read(path)
		if err == nil {
			t.Errorf("no error; want %q", test.want)
		} else if got := err.Error(); !strings.HasPrefix(got, path+": ") || !strings.Contains(got, test.want) || strings.Contains(got, "\n") {
			t.Errorf("got %q; want one line with the path and %q", got, test.want)
		}
	}
}

func TestNotAFile(t *testing.T) {
	folder := t.TempDir()
	if _, err := Read(folder); err == nil || !strings.HasPrefix(err.Error(), folder+": is a folder") {
		t.Errorf("folder: %v", err)
	}
	absent := filepath.Join(folder, "absent.npy")
	if _, err := Read(absent); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), absent) != 1 {
		t.Errorf("absent file: %v", err)
	}
}

func TestWrongLengthIsRefused(t *testing.T) {
	for _, good := range [][]byte{fixture("ramp-f4.npy"), fixture("ramp-fortran.npy"), idx(8, []uint32{3, 2}, ramp[uint8](6))} {
		for _, route := range routes {
			for n := range len(good) {
				if _, err := decode(route.open(good[:n])); err == nil {
					t.Errorf("%s: accepted %d of %d bytes", route.name, n, len(good))
				}
			}
			if _, err := decode(route.open(slices.Concat(good, []byte{0}))); err == nil {
				t.Errorf("%s: accepted a surplus byte", route.name)
			}
		}
		packed := gzipped(good)
		for n := range len(packed) {
			for _, r := range []io.Reader{asFile(packed[:n]), asPipe(packed[:n])} {
				if _, err := decode(r); err == nil {
					t.Errorf("accepted %d of %d gzipped bytes", n, len(packed))
				}
			}
		}
	}
}

func TestFalsePromiseTakesNoMemory(t *testing.T) {
	refuse := func(name string, r io.Reader, want string) {
		var err error
		taken := allocated(func() { _, err = decode(r) })
		if err == nil || !strings.Contains(err.Error(), want) || taken > 1<<20 {
			t.Errorf("%s: took %d bytes and gave %v; want %q", name, taken, err, want)
		}
	}
	const promised = 100_000_000
	lie := npy("|u1", false, []int{promised}, make([]byte, 1000))
	for _, route := range routes {
		refuse(route.name, route.open(lie), "only 1000 follow")
	}

	half := gzipped(npy("|u1", false, []int{8 << 20}, make([]byte, 8<<20)))
	refuse("half a download", asFile(half[:len(half)/2]), "truncated")

	agreeing := gzipped(lie)
	binary.LittleEndian.PutUint32(agreeing[len(agreeing)-4:], uint32(len(lie)-1000+promised))
	refuse("wrong trailer", asFile(agreeing), "damaged")

	if math.MaxInt > math.MaxInt32 {
		huge := idx(8, []uint32{math.MaxInt32, 28, 28}, nil)
		refuse("plain", asFile(huge), "only 0 follow")
		refuse("gzip", asFile(gzipped(huge)), "4 GiB")
		refuse("pipe", asPipe(huge), "4 GiB")
		refuse("widened", asPipe(idx(9, []uint32{math.MaxInt32}, nil)), "4 GiB")
	}
}

func TestDataIsHeldOnce(t *testing.T) {
	const count, resultBytes = 2 << 20, 8 << 20
	for _, content := range [][]byte{
		npy("<f4", false, []int{count}, make([]byte, 4*count)),
		npy(">f8", true, []int{count / 8, 8}, make([]byte, 8*count)),
	} {
		for _, route := range routes {
			r := route.open(content)
			if taken := allocated(func() { must(decode(r)) }); taken > resultBytes*3/2 {
				t.Errorf("%s: took %d bytes for an array of %d", route.name, taken, resultBytes)
			}
		}
	}
}

// FuzzDecode checks that any content gives one line of error or a consistent
// array, and the same from a file as from a pipe.
func FuzzDecode(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.np?")) {
		f.Add(fixture(filepath.Base(path)))
	}
	f.Add(gzipped(fixture("ramp-fortran.npy")))
	f.Add(idx(0x0b, []uint32{2, 1}, []byte{1, 2, 3, 4}))
	f.Fuzz(func(t *testing.T, content []byte) {
		a, err := decode(asFile(content))
		piped, pipeErr := decode(asPipe(content))
		if (err == nil) != (pipeErr == nil) {
			t.Fatalf("file: %v; pipe: %v", err, pipeErr)
		}
		if err != nil {
			if strings.ContainsAny(err.Error(), "\r\n") {
				t.Fatalf("not one line: %q", err)
			}
			return
		}
		if (a.Floats == nil) == (a.Bytes == nil) || len(a.Floats)+len(a.Bytes) != a.Len()*a.Width() {
			t.Fatalf("inconsistent: %+v", a)
		}
		if !bytes.Equal(bytesOf(a.Float32s()), bytesOf(piped.Float32s())) {
			t.Fatalf("file: %+v; pipe: %+v", a, piped)
		}
	})
}

// FuzzNPYHeader checks that a header which is accepted survives being spelt
// as NumPy spells it.
func FuzzNPYHeader(f *testing.F) {
	f.Add("{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }  \n")
	f.Add(`{"shape":(3L,),u'descr':'>i8','fortran_order':True}`)
	f.Fuzz(func(t *testing.T, text string) {
		h, err := parseNPYHeader(text)
		if err != nil {
			return
		}
		descr := fmt.Sprintf("%c%d", h.dtype.kind, h.dtype.size)
		if h.dtype.bigEndian {
			descr = ">" + descr
		}
		again, err := readNPYHeader(must(newSource(asFile(npy(descr, h.fortran, h.shape, nil)))))
		if err != nil || again.dtype != h.dtype || again.fortran != h.fortran || !slices.Equal(again.shape, h.shape) {
			t.Fatalf("%#v became %#v, %v", h, again, err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	shape := []int{10_000, 28, 28}
	for _, test := range []struct {
		descr   string
		fortran bool
	}{{"|u1", false}, {"<f4", false}, {">f4", false}, {"<f8", false}, {"<i8", false}, {"<f4", true}} {
		b.Run(fmt.Sprintf("%s/fortran=%t", test.descr, test.fortran), func(b *testing.B) {
			content := npy(test.descr, test.fortran, shape, make([]byte, Size(shape)*must(parseDescr(test.descr)).size))
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				must(decode(asFile(content)))
			}
		})
	}
}
