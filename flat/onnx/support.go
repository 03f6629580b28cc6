package onnx

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const oldestOpset = 6

// A rule says whether an attribute's value is one that we can honour.
type rule func(n *node, name string) bool

func anything(*node, string) bool { return true }

func integerIs(want int64) rule {
	return func(n *node, name string) bool {
		return n.integer(name, want) == want && !slices.ContainsFunc(n.attributes[name].ints, func(v int64) bool { return v != want })
	}
}

func numberIs(want float32) rule {
	return func(n *node, name string) bool { return n.number(name, want) == want }
}

func textIn(values ...string) rule {
	return func(n *node, name string) bool { return slices.Contains(values, n.attributes[name].text) }
}

func symmetric(n *node, name string) bool {
	pads := n.attributes[name].ints
	return slices.Equal(pads[:len(pads)/2], pads[len(pads)/2:])
}

func toFloatOrIndex(n *node, name string) bool {
	return slices.Contains([]int64{1, 6, 7, 10, 11, 16}, n.integer(name, 0))
}

type rules map[string]rule

func windowRules(more rules) rules {
	maps.Copy(more, rules{
		"kernel_shape": anything, "strides": anything, "pads": symmetric, "auto_pad": textIn("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
	})
	return more
}

var broadcasting = rules{"broadcast": anything, "axis": anything}

// supported lists the operators, with each one's attributes. Some are known only as part of a pattern, or on constants.
var supported = map[string]rules{
	"Gemm":               {"alpha": anything, "beta": anything, "transA": integerIs(0), "transB": anything, "broadcast": anything},
	"Conv":               windowRules(rules{"dilations": anything, "group": anything}),
	"MaxPool":            windowRules(rules{"dilations": integerIs(1), "ceil_mode": integerIs(0), "storage_order": anything}),
	"AveragePool":        windowRules(rules{"dilations": integerIs(1), "ceil_mode": integerIs(0), "count_include_pad": anything}),
	"BatchNormalization": {"epsilon": anything, "momentum": anything, "training_mode": integerIs(0), "is_test": integerIs(1), "spatial": integerIs(1)},
	"LayerNormalization": {"epsilon": anything, "axis": anything, "stash_type": anything},
	"ReduceMean":         {"axes": anything, "keepdims": anything, "noop_with_empty_axes": anything},
	"Dropout":            {"ratio": anything, "seed": anything, "is_test": integerIs(1)},
	"Pad":                {"pads": anything, "mode": textIn("", "constant"), "value": numberIs(0)},
	"LeakyRelu":          {"alpha": numberIs(0.01)},
	"Elu":                {"alpha": numberIs(1)},
	"Swish":              {"alpha": numberIs(1)},
	"Gelu":               {"approximate": textIn("", "none")},
	"Softmax":            {"axis": anything},
	"Flatten":            {"axis": anything},
	"Reshape":            {"allowzero": anything},
	"Squeeze":            {"axes": anything},
	"Unsqueeze":          {"axes": anything},
	"Constant":           {"value": anything, "value_int": anything, "value_ints": anything, "value_float": anything, "value_floats": anything},
	"Shape":              {"start": anything, "end": anything},
	"Gather":             {"axis": integerIs(0)},
	"Concat":             {"axis": anything},
	"Slice":              {"starts": anything, "ends": anything, "axes": integerIs(0)},
	"Transpose":          {"perm": anything},
	"Cast":               {"to": toFloatOrIndex, "saturate": anything},

	"Add": broadcasting, "Sub": broadcasting, "Mul": broadcasting, "Div": broadcasting, "Pow": broadcasting, "Greater": broadcasting,

	"MatMul": nil, "GlobalAveragePool": nil, "Identity": nil, "Relu": nil, "Sigmoid": nil, "Softplus": nil,
	"Tanh": nil, "Sin": nil, "Erf": nil, "Sqrt": nil, "Where": nil, "CastLike": nil, "Expand": nil,
}

// lacking returns the operators and attributes of a graph that we have nowhere.
func lacking(g *graph) (list []string) {
	for _, n := range g.nodes {
		known, ok := supported[n.op]
		if !ok {
			list = append(list, clip(n.op))
			continue
		}
		for name, a := range n.attributes {
			if rule := known[name]; rule == nil || !rule(n, name) {
				list = append(list, fmt.Sprintf("%s with %s=%s", n.op, clip(name), a))
			}
		}
	}
	return list
}

func (a attribute) String() string {
	text := a.text
	if a.ints != nil {
		text = fmt.Sprint(a.ints)
	} else if a.floats != nil {
		text = fmt.Sprint(a.floats)
	}
	if len(a.ints)+len(a.floats) == 1 {
		text = strings.Trim(text, "[]")
	}
	return clip(text)
}

// clip makes a file's text fit a one-line message.
func clip(text string) string { return strings.Trim(fmt.Sprintf("%.60q", text), `"`) }
