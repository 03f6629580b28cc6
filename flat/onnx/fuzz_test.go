package onnx

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func soundFiles(t testing.TB) (files [][]byte) {
	for _, path := range exports(t) {
		files = append(files, cases.Must(os.ReadFile(path))(t))
	}
	byName, _ := drawn(t)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		files = append(files, byName[name])
	}
	for _, name := range slices.Sorted(maps.Keys(portedGraphs)) {
		files = append(files, portedGraphs[name].file(t))
	}
	return files
}

func checkConverts(t *testing.T, file []byte, o Options) {
	r, err := convert(file, func(_ string, _, size int64) ([]byte, error) { return make([]byte, min(size, 1<<12)), nil }, o)
	if err == nil && r.Model.Len() != len(r.Params) || err != nil && strings.Contains(err.Error(), "\n") {
		t.Errorf("%d parameters, and the error %v", len(r.Params), err)
	}
}

// A spoiler changes a graph as no change of bytes is likely to: it stays a message, and most of it stays sound.
type spoiler struct {
	*rand.Rand
	donors []*pb.NodeProto
}

func oneOf[T any](r *rand.Rand, all []T) T { return all[r.IntN(len(all))] }

func (s spoiler) number() int64 {
	return oneOf(s.Rand, []int64{-1 << 40, -3, -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 1 << 40})
}

func (s spoiler) list(old []int64) []int64 {
	switch at := s.IntN(len(old) + 1); {
	case at == len(old):
		return append(old, s.number())
	case s.IntN(3) == 0:
		return old[:at]
	default:
		old[at] = s.number()
		return old
	}
}

// tensor returns a small one of any shape.
func (s spoiler) tensor(name string) *pb.TensorProto {
	t, size := &pb.TensorProto{Name: &name, DataType: new(oneOf(s.Rand, []int32{1, 7}))}, 1
	for range s.IntN(4) {
		length := s.IntN(5)
		t.Dims, size = append(t.Dims, int64(length)), size*length
	}
	for range size {
		if t.GetDataType() == 1 {
			t.FloatData = append(t.FloatData, float32(s.number())/float32(s.IntN(3)))
		} else {
			t.Int64Data = append(t.Int64Data, s.number())
		}
	}
	return t
}

func (s spoiler) spoil(g *pb.GraphProto) {
	if len(g.GetNode()) == 0 {
		return
	}
	n, donor := oneOf(s.Rand, g.Node), proto.CloneOf(oneOf(s.Rand, s.donors))
	if i := slices.IndexFunc(n.Attribute, func(a *pb.AttributeProto) bool { return a.G != nil }); i >= 0 && s.IntN(2) == 0 {
		s.spoil(n.Attribute[i].G)
		return
	}
	at := s.IntN(len(n.Input) + 1)
	read := func(name string) { n.Input = slices.Replace(n.Input, at, min(at+1, len(n.Input)), name) }
	switch s.IntN(11) {
	case 0:
		n.Input = n.Input[:at]
	case 1:
		read(oneOf(s.Rand, append(pb.Names(g.Input), "")))
	case 2:
		read(oneOf(s.Rand, append(slices.Clone(oneOf(s.Rand, g.Node).Output), "")))
	case 3, 4:
		t := s.tensor("spoilt" + string(rune('a'+s.IntN(26))))
		g.Initializer = append(g.Initializer, t)
		read(t.GetName())
	case 5:
		n.OpType, n.Attribute = donor.OpType, donor.Attribute
	case 6:
		n.OpType, n.Attribute = donor.OpType, nil
	case 7:
		n.Attribute = append(n.Attribute, donor.Attribute...)
		a := oneOf(s.Rand, append(n.Attribute, new(pb.AttributeProto)))
		a.I, a.Ints, a.T = new(s.number()), s.list(a.Ints), s.tensor("")
	case 8:
		a := oneOf(s.Rand, append(n.Attribute, new(pb.AttributeProto)))
		a.I, a.Ints, a.T = new(s.number()), s.list(a.Ints), s.tensor("")
	case 9:
		if port := oneOf(s.Rand, append(slices.Concat(g.Input, g.Output), nil)).GetType().GetTensorType(); port.GetShape() != nil {
			dim := &pb.TensorShapeProto_Dimension{Value: &pb.TensorShapeProto_Dimension_DimValue{DimValue: s.number()}}
			port.Shape.Dim = slices.Insert(port.Shape.Dim[s.IntN(min(2, len(port.Shape.Dim)+1)):], 0, dim)
		}
	default:
		n.Output = append(n.Output, "more")
		g.Output = append(g.Output[s.IntN(min(2, len(g.Output)+1)):], &pb.ValueInfoProto{Name: new(oneOf(s.Rand, n.Output))})
	}
}

// spoilt returns a file after some changes, and options that keep a few of its tensors whole. It passes on one that is no message.
func spoilt(t testing.TB, file []byte, donors []*pb.NodeProto, seed uint64) ([]byte, Options) {
	var m pb.ModelProto
	if seed == 0 || proto.Unmarshal(file, &m) != nil {
		return file, Options{}
	}
	s := spoiler{rand.New(rand.NewPCG(seed, 0)), donors}
	for range 1 + s.IntN(3) {
		s.spoil(m.Graph)
	}
	o := Options{Tie: s.IntN(2) == 0}
	for _, stored := range m.GetGraph().GetInitializer() {
		if o.Tie && s.IntN(2) == 0 {
			o.Whole = append(o.Whole, stored.GetName())
		}
	}
	return cases.Must(proto.Marshal(&m))(t), o
}

// donorsOf returns a node of each kind and number of attributes.
func donorsOf(t testing.TB, files [][]byte) (donors []*pb.NodeProto) {
	for _, file := range files {
		var m pb.ModelProto
		cases.Must(0, proto.Unmarshal(file, &m))(t)
		for _, n := range m.Graph.Node {
			isLike := func(d *pb.NodeProto) bool {
				return d.GetOpType() == n.GetOpType() && len(d.Attribute) == len(n.Attribute)
			}
			if !slices.ContainsFunc(donors, isLike) {
				donors = append(donors, n)
			}
		}
	}
	return donors
}

func FuzzConvert(f *testing.F) {
	files := soundFiles(f)
	donors := donorsOf(f, files)
	for i, file := range files {
		f.Add(file, uint64(0))
		f.Add(file, uint64(i))
	}
	f.Fuzz(func(t *testing.T, file []byte, seed uint64) {
		file, o := spoilt(t, file, donors, seed)
		checkConverts(t, file, o)
	})
}
