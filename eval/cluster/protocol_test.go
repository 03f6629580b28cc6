package cluster

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestAssemble(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "data")
		parts := slices.Collect(slices.Chunk(data, rapid.IntRange(1, 50).Draw(t, "size")))
		get := func(i int64) ([]byte, error) {
			if i >= int64(len(parts)) {
				return nil, errGone
			}
			return slices.Clone(parts[i]), nil
		}
		o := describe("slot", data)
		if got := cases.Must(assemble(o, get))(t); !bytes.Equal(got, data) {
			t.Fatalf("got %v", got)
		}
		if _, err := assemble(object{o.Name, o.Hash, maxObjectBytes}, get); !errors.Is(err, errGone) {
			t.Fatalf("a false size gives %v", err)
		}
		data[rapid.IntRange(0, len(data)-1).Draw(t, "changed")]++
		if _, err := assemble(o, get); !errors.Is(err, errGone) {
			t.Fatalf("a changed part gives %v", err)
		}
	})
}

// FuzzMessage reads a message as a task, a result and a manifest. Whatever is accepted must be usable.
func FuzzMessage(f *testing.F) {
	problem := linear(f, 2, 1, 2)
	blobs, dim := cases.Must(packProblem(problem))(f), problem.Model().Len()
	shared := newBlob("slot-0", packShared([]int{1}, gaussian(problem, 2, 1)))
	at := address{Protocol: protocol, Run: "r", Call: 1, First: 3}
	f.Add(encode(task{address: at, Count: 2, Problem: blobs[0].object}, make([]byte, 8*dim)), []byte{})
	f.Add(encode(task{address: at, Count: 2, Problem: blobs[0].object, Batch: 1, Shared: &shared.object, Gaussian: &normal{Mirrored: true}}, nil), shared.data)
	f.Add(encode(result{address: at, Worker: "w", Error: "two\nlines"}, nil), []byte{})
	f.Add(blobs[0].data, []byte{})
	f.Fuzz(func(t *testing.T, message, shared []byte) {
		if r := decodeReply(message); r.err != nil && strings.ContainsAny(r.err.Error(), "\n\r\x1b") {
			t.Errorf("the error is %q", r.err)
		}

		task, rows, err := decodeTask(message)
		if strings.ContainsAny(task.Run, ".*> \n") || err == nil && strings.ContainsAny(task.Problem.Hash, `./\`) {
			t.Errorf("%+v would name another subject or file", task)
		}
		var population eval.Population
		var batch eval.Batch
		if err == nil {
			population, batch, err = task.unpack(dim, shared, rows)
		}
		if err == nil {
			if population.Len() != task.Count || population.Dim() != dim || len(batch.Samples) != task.Batch {
				t.Errorf("%+v gives %d members of length %d on %d samples", task, population.Len(), population.Dim(), len(batch.Samples))
			}
			population.Member(task.Count-1, make([]float32, dim))
		}

		manifest := newBlob("", message)
		p, err := unpackProblem(manifest.object, func(o object) ([]byte, error) {
			for _, b := range []blob{manifest, blobs[1], blobs[2]} {
				if b.object == o {
					return b.data, nil
				}
			}
			return nil, errGone
		})
		if err == nil && p.Model().Len() < 1000 && p.Data().HasLabels() {
			p.NewWorkspace().Loss(p.Model().Init(1))
		}
	})
}
