package onnx

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// A sketch is a graph whose ports all have the shape [batch, 1]. Each node is its operator, its inputs and its output.
type sketch struct {
	inputs, outputs string
	nodes           []string
	want            string // the outputs at a second step on the inputs 1, 2 and so on, and the state's size
}

func (s sketch) file(t testing.TB) []byte {
	ports := func(names string) (all []*pb.ValueInfoProto) {
		for name := range strings.FieldsSeq(names) {
			shape := &pb.TensorShapeProto{Dim: []*pb.TensorShapeProto_Dimension{{}, {Value: &pb.TensorShapeProto_Dimension_DimValue{DimValue: 1}}}}
			tensor := &pb.TypeProto_TensorType{TensorType: &pb.TypeProto_Tensor{ElemType: proto.Int32(1), Shape: shape}}
			all = append(all, &pb.ValueInfoProto{Name: &name, Type: &pb.TypeProto{Value: tensor}})
		}
		return all
	}
	g := &pb.GraphProto{Input: ports(s.inputs), Output: ports(s.outputs)}
	for _, line := range s.nodes {
		words := strings.Fields(line)
		g.Node = append(g.Node, &pb.NodeProto{OpType: &words[0], Input: words[1 : len(words)-1], Output: words[len(words)-1:]})
	}
	return cases.Must(proto.Marshal(&pb.ModelProto{Graph: g, OpsetImport: []*pb.OperatorSetIdProto{{Version: proto.Int64(18)}}}))(t)
}

var portedGraphs = map[string]sketch{
	"a twin critic":                {"observation action", "q1 q2", []string{"Add observation action q1", "Sub observation action q2"}, "[3 -1] 0"},
	"a state by its name":          {"state_in x", "state_out y", []string{"Add state_in x state_out", "Neg state_in y"}, "[-1] 1"},
	"a state that the output uses": {"a input.1", "c d", []string{"Add a input.1 d", "Neg d c"}, "[-2] 1"},
	"states in another order":      {"x h0 c0", "y cn hn", []string{"Add x h0 hn", "Sub c0 hn cn", "Mul h0 c0 y"}, "[-1] 2"},
	"noise":                        {"x eps", "y z", []string{"Add x eps z", "Neg z y"}, "[-3 3] 0"},
	"a model of the world":         {"state action", "next_state reward", []string{"Add state action next_state", "Neg next_state reward"}, "[3 -3] 0"},
	"a bare cell":                  {"x hidden cell", "cn hn", []string{"Add x hidden hn", "Sub cell hn cn"}, "[-3] 2"},
	"an observed state":            {"state goal", "action value", []string{"Add state goal action", "Neg state value"}, "[3 -1] 0"},
}

func TestPortsAreJoinedOrAreStates(t *testing.T) {
	for name, s := range portedGraphs {
		r := cases.Must(convert(s.file(t), nil, Options{}))(t)
		outputs := stepped(t, r.Model, r.Params, []float32{1, 2}[:r.Model.Input().Size()])
		if got := fmt.Sprint(outputs, r.Model.StateSize()); got != s.want || r.Notes == nil {
			t.Errorf("%s: got %s, and the notes %q", name, got, r.Notes)
		}
	}
}

func TestTheUserMayNameTheStates(t *testing.T) {
	file := portedGraphs["noise"].file(t)
	if r := cases.Must(convert(file, nil, Options{States: []string{"eps=z"}}))(t); fmt.Sprint(stepped(t, r.Model, nil, []float32{1})) != "[-2]" {
		t.Errorf("got %q", r.Notes)
	}
	if r := cases.Must(convert(portedGraphs["a bare cell"].file(t), nil, Options{States: []string{"none"}}))(t); r.Model.StateSize() != 0 {
		t.Errorf("got %q", r.Notes)
	}
	if _, err := convert(file, nil, Options{States: []string{"eps=w"}}); err == nil || !strings.Contains(err.Error(), `"y", "z"`) {
		t.Errorf("got %v", err)
	}
}

func TestALongSumNeedsNoDeepBlocks(t *testing.T) {
	s := sketch{inputs: "s0", outputs: "s30"}
	for i := range 30 {
		s.nodes = append(s.nodes, fmt.Sprintf("Relu s0 r%d", i), fmt.Sprintf("Add s%d r%[1]d s%d", i, i+1))
	}
	cases.Close(t, "sum", stepped(t, cases.Must(convert(s.file(t), nil, Options{}))(t).Model, nil, []float32{2}), []float32{62}, 0)
}
