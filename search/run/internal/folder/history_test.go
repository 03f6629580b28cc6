package folder

import (
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/internal/testkit/cases"
)

var testColumns = []string{"evals", "loss"}

// A kill can leave any prefix of the file, and a checkpoint from any time before.
func TestHistoryKeepsWholeRowsUpToTheCheckpoint(t *testing.T) {
	s := storeAt(t, t.TempDir())
	path := s.File(HistoryFile)
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		losses := rapid.SliceOfN(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1)})), 0, 6).Draw(t, "losses")
		done := rapid.IntRange(0, len(losses)).Draw(t, "done")
		h, err := s.OpenHistory(testColumns, 0, nil)
		must(err)
		var ends []int64
		for i, loss := range losses {
			must(h.Add(float64(i+1), 0.123456789))
			must(h.Add(float64(i+1), loss))
			ends = append(ends, h.end)
		}
		must(h.file.Close())
		cut := rapid.Int64Range(0, h.end).Draw(t, "cut")
		must(os.Truncate(path, cut))

		h, err = s.OpenHistory(testColumns, int64(done), nil)
		must(err)
		must(h.Add(100, 7))
		columns, err := h.Close()
		must(err)
		whole, _ := slices.BinarySearch(ends, cut+1)
		if want := append(losses[:min(done, whole)], 7); slices.Compare(columns["loss"], want) != 0 {
			t.Errorf("read %v, want %v", columns["loss"], want)
		}
	})
}

func TestHistoryIsThinned(t *testing.T) {
	h, rows := &History{last: []float64{0}}, 0
	for done := int64(1); done <= 1e9; done += 1 + done/5000 {
		if h.IsDue(done) {
			h.last[0] = float64(done)
			rows++
		} else if done < 200 {
			t.Fatalf("no row for step %d", done)
		}
	}
	if rows < 3000 || rows > 4500 {
		t.Errorf("%d rows, want about 4,000", rows)
	}
}

func TestHistoryAsAnEditorSavesIt(t *testing.T) {
	s := storeAt(t, t.TempDir())
	path := s.File(HistoryFile)
	const kept = "\ufeff\"evals\",\"loss\"\r\n1,\"0.5\"\r\n\r\n2,\r\n"
	if err := os.WriteFile(path, []byte(kept+"3,1\r\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	columns := cases.Must(cases.Must(s.OpenHistory(testColumns, 2, []float64{1, 0.5}))(t).Close())(t)
	if text := cases.Must(os.ReadFile(path))(t); string(text) != kept || slices.Compare(columns["loss"], []float64{0.5, math.NaN()}) != 0 {
		t.Errorf("kept %q, and read %v", text, columns)
	}
}

func TestCarriageReturnsAreNotAKilledLine(t *testing.T) {
	if _, _, err := parseHistory([]byte("evals,loss\r1,2\r"), testColumns, 1); err == nil {
		t.Error("no error, so the whole file would be dropped")
	}
}

func FuzzHistory(f *testing.F) {
	for _, seed := range []string{"", "evals,loss\n1,2\n9,\n3,", "\ufeffevals,loss\r\n\"1\",NaN\r\n", "evals,loss\n,\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		rows, end, err := parseHistory(text, testColumns, 5)
		if err != nil {
			return
		}
		again, _, err := parseHistory(text[:end], testColumns, math.Inf(1))
		if err != nil || slices.CompareFunc(rows, again, slices.Compare) != 0 {
			t.Errorf("read %v, but the text that is kept has %v and the error %v", rows, again, err)
		}
	})
}
