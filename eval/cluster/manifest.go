package cluster

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// A manifest is the object that stands for a problem.
type manifest struct {
	Model  string  `json:"model"`
	Arrays []table `json:"arrays"` // inputs and labels, as far as there are any

	Episodes int  `json:"episodes,omitzero"` // in place of inputs
	Gaps     bool `json:"gaps,omitzero"`     // the inputs have some
}

type table struct {
	object
	Shape []int `json:"shape"`
	Bytes bool  `json:"bytes"`
}

// A blob is an object with its content.
type blob struct {
	object
	data []byte
}

func newBlob(name string, data []byte) blob { return blob{describe(name, data), data} }

// packProblem returns a problem's objects, the manifest first. They share the data's memory.
func packProblem(p *eval.Problem) ([]blob, error) {
	text, err := p.Model().MarshalText()
	if err != nil {
		return nil, err
	}
	m, blobs := manifest{Model: string(text), Gaps: p.Data().HasGaps()}, make([]blob, 1)
	for i, a := range []dataset.Array{p.Data().Inputs(), p.Data().Labels()} {
		if a.Width() == 0 {
			m.Episodes += a.Len()
			break
		}
		blobs = append(blobs, newBlob("", array.Memory(a)))
		if m.Arrays = append(m.Arrays, table{blobs[1+i].object, a.Shape, a.Bytes != nil}); !m.Arrays[i].valid() {
			return nil, fmt.Errorf("the data has an array of %d bytes; a cluster takes up to %d", blobs[1+i].Size, maxObjectBytes)
		}
	}
	text, err = json.Marshal(m)
	blobs[0] = newBlob("", text)
	return blobs, err
}

func unpackProblem(o object, fetch func(object) ([]byte, error)) (*eval.Problem, error) {
	text, err := fetch(o)
	if err != nil {
		return nil, err
	}
	var m manifest
	if json.Unmarshal(text, &m) != nil || len(m.Arrays) > 2 || slices.ContainsFunc(m.Arrays, func(t table) bool { return !t.valid() }) {
		return nil, errMalformed
	}
	model, _, err := flat.AsWritten(flat.Parse([]byte(m.Model))) // The server has accepted it.
	if err != nil {
		return nil, err
	}
	var arrays [2]dataset.Array
	for i, t := range m.Arrays {
		data, err := fetch(t.object)
		if err != nil {
			return nil, err
		}
		if arrays[i] = (dataset.Array{Shape: t.Shape, Bytes: data}); !t.Bytes {
			arrays[i] = dataset.Array{Shape: t.Shape, Floats: floats(data)}
		}
	}
	var data *dataset.Set
	switch {
	case len(m.Arrays) == 0:
		data, err = dataset.Episodes(m.Episodes)
	case m.Gaps:
		data, err = dataset.WithGaps(arrays[0])
	default:
		data, err = dataset.FromArrays(arrays[0], arrays[1])
	}
	if err != nil {
		return nil, err
	}
	return eval.NewProblem(model, data, flat.Loss{})
}
