package array

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func saveAs(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, content, 0o666))
	return path
}

// zipped has a member for each name, whose one value is its place among them.
func zipped(method uint16, names ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i, name := range names {
		must(must(w.CreateHeader(&zip.FileHeader{Name: name, Method: method})).Write(npy("|u1", false, []int{1}, []byte{byte(i)})))
	}
	must(0, w.Close())
	return out.Bytes()
}

func TestNPZ(t *testing.T) {
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		path := saveAs(t, "a.NPZ", zipped(method, "x.npy", "train:y.npy"))
		for i, key := range []string{"x", "train:y"} {
			if a, err := Map(path + ":" + key); err != nil || a.At(0) != float32(i) || a.Name != path+":"+key {
				t.Errorf("method %d, key %s: %+v, %v", method, key, a, err)
			}
		}
	}
	if a, err := Read(save(t, zipped(zip.Store, "notes.txt", "only.npy"))); err != nil || a.At(0) != 1 {
		t.Errorf("one array with no key: %+v, %v", a, err)
	}
}

func TestNPZRefusals(t *testing.T) {
	two := zipped(zip.Store, "x.npy", "y.npy")
	damaged := bytes.Replace(two, []byte("}\n\x01"), []byte("}\n\x07"), 1)
	for _, test := range []struct {
		content   []byte
		key, want string
	}{
		{two, "", `holds the arrays "x", "y"; name one`},
		{two, ":z", `has no array "z"; expected one of "x", "y"`},
		{two[:len(two)-9], ":x", "truncated or damaged"},
		{damaged, ":y", "is damaged"},
		{zipped(zip.Store, "x.npy", "x.npy"), ":x", "2 arrays named"},
		{zipped(zip.Store, "model/data.pkl"), "", "PyTorch"},
		{fixture("ramp-f4.npy"), ":x", "is no zip archive"},
	} {
		path := saveAs(t, "a.npz", test.content) + test.key
		if _, err := Read(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v; want the path and %q", err, test.want)
		}
	}
}

func FuzzNPZ(f *testing.F) {
	f.Add(fixture("archive.npz"), "")
	f.Add(zipped(zip.Deflate, "x.npy", "y.npy"), "y")
	f.Fuzz(func(t *testing.T, content []byte, key string) {
		err := withMember(asFile(content), key, func(r io.Reader) error {
			a, err := decode(r)
			if err == nil && len(a.Floats)+len(a.Bytes) != Size(a.Shape) {
				t.Fatalf("inconsistent: %+v", a)
			}
			return err
		})
		if err != nil && strings.ContainsAny(err.Error(), "\r\n") {
			t.Fatalf("not one line: %q", err)
		}
	})
}

func cifar(labels ...byte) (content []byte) {
	for _, label := range labels {
		content = slices.Concat(content, []byte{label}, ramp[uint8](cifarImage + int(label))[label:])
	}
	return content
}

func TestCIFAR(t *testing.T) {
	for _, route := range routes {
		images, labels, err := decodeCIFAR(route.open(cifar(3, 9)))
		if err != nil || !slices.Equal(images.Shape, []int{2, 3, 32, 32}) || !slices.Equal(labels.Bytes, []byte{3, 9}) ||
			images.At(1) != 4 || images.At(cifarImage) != 9 {
			t.Errorf("%s: shape %v, labels %v, %v", route.name, images.Shape, labels.Bytes, err)
		}
		for want, content := range map[string][]byte{
			"has 6145 bytes": cifar(3, 9)[:2*cifarRecord-1], "sample 1 has label 10": cifar(0, 10), "CIFAR-100": append(cifar(1), 0),
		} {
			if _, _, err := decodeCIFAR(route.open(content)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v; want %q", route.name, err, want)
			}
		}
	}
}

func FuzzCIFAR(f *testing.F) {
	f.Add(cifar(0, 9))
	f.Add(gzipped(cifar(5)))
	f.Fuzz(func(t *testing.T, content []byte) {
		images, labels, err := decodeCIFAR(asFile(content))
		piped, _, pipeErr := decodeCIFAR(asPipe(content))
		if (err == nil) != (pipeErr == nil) || !bytes.Equal(images.Bytes, piped.Bytes) || len(images.Bytes) != labels.Len()*cifarImage {
			t.Fatalf("%d bytes for %d labels, %v; pipe: %v", len(images.Bytes), labels.Len(), err, pipeErr)
		}
	})
}

func TestKindOf(t *testing.T) {
	for name, test := range map[string]struct {
		content []byte
		want    Kind
	}{
		"batch.BIN.gz": {gzipped(cifar(1)), CIFAR},
		"dark.bin":     {append([]byte{0, 0, 8, 3}, cifar(0)[4:]...), CIFAR},
		"idx.bin":      {idx(8, []uint32{2}, []byte{1, 2}), Binary},
		"npy.bin":      {fixture("ramp-f4.npy"), Binary},
		"npy.csv":      {fixture("ramp-f4.npy"), Binary},
		"page.csv":     {[]byte("<html>"), Binary},
		"table":        {gzipped([]byte("PAR1,PAR2\n1,2\n")), Text},
		"stray":        {[]byte("length,width,species\n1.5,2.5,setosa\x00\n"), Text},
	} {
		if got := KindOf(saveAs(t, name, test.content)); got != test.want {
			t.Errorf("%s: kind %d, want %d", name, got, test.want)
		}
	}
}
