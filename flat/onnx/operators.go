package onnx

import (
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
)

// An operator returns the outputs of a node, whose inputs are known. It may leave out those that nograd cannot give.
type operator func(c *converter, n *node) []*item

// operatorOf returns nil for one that nograd lacks.
func operatorOf(op string) operator {
	switch op {
	case "Split":
		return (*converter).split
	case "RNN", "GRU", "LSTM":
		return (*converter).recurrent
	case "LinearRegressor", "LinearClassifier":
		return (*converter).linearModel
	case "If":
		return (*converter).branch
	case "Loop":
		return (*converter).loop
	case "Scan":
		return (*converter).scan
	}
	single := singleOf(op)
	if single == nil {
		return nil
	}
	return func(c *converter, n *node) []*item { return []*item{single(c, n)} }
}

func singleOf(op string) func(*converter, *node) *item {
	switch op {
	case "Identity", "Dropout":
		return (*converter).identity
	case "Constant":
		return (*converter).literal
	case "ConstantOfShape":
		return (*converter).filled
	case "Shape", "Size":
		return (*converter).dimensions
	case "Range":
		return (*converter).series
	case "Trilu":
		return (*converter).triangle
	case "Cast", "CastLike":
		return (*converter).cast
	case "LeakyRelu", "Elu", "Celu", "Selu", "Swish", "Gelu", "HardSigmoid", "ThresholdedRelu":
		return (*converter).activation
	case "IsInf":
		return (*converter).infinite
	case "CumSum":
		return (*converter).runningSum
	case "Clip":
		return (*converter).clipped
	case "Mod":
		return (*converter).mod
	case "Sum", "Mean":
		return (*converter).sum
	case "Reshape":
		return (*converter).reshape
	case "Flatten":
		return (*converter).flatten
	case "Squeeze":
		return (*converter).squeeze
	case "Unsqueeze":
		return (*converter).unsqueeze
	case "Transpose":
		return (*converter).transpose
	case "Slice":
		return (*converter).slice
	case "Gather", "GatherND", "ArrayFeatureExtractor":
		return (*converter).gather
	case "Expand", "Tile":
		return (*converter).repeat
	case "Concat":
		return (*converter).concat
	case "SequenceEmpty", "SequenceConstruct", "SequenceLength", "SequenceAt", "SequenceInsert":
		return (*converter).sequence
	case "SplitToSequence":
		return (*converter).splitToSequence
	case "ConcatFromSequence":
		return (*converter).concatFromSequence
	case "Pad":
		return (*converter).pad
	case "Resize", "Upsample":
		return (*converter).resize
	case "GlobalAveragePool", "GlobalMaxPool":
		return (*converter).globalPool
	case "Softmax", "LogSoftmax":
		return (*converter).softmax
	case "BatchNormalization":
		return (*converter).batchNorm
	case "LayerNormalization", "RMSNormalization":
		return (*converter).layerNorm
	case "InstanceNormalization", "GroupNormalization":
		return (*converter).groupNorm
	case "LpNormalization":
		return (*converter).lpNorm
	case "Gemm":
		return (*converter).gemm
	case "MatMul":
		return (*converter).matMul
	case "Conv", "MaxPool", "AveragePool":
		return (*converter).windowed
	case "Scaler":
		return (*converter).scaler
	case "Normalizer":
		return (*converter).normalizer
	case "ZipMap":
		return (*converter).zipMap
	}
	if functions[op].code != "" {
		return (*converter).elementwise
	}
	if reductions[op] != "" {
		return (*converter).reduce
	}
	return nil
}

func (c *converter) identity(n *node) *item {
	if n.require("is_test", 1); n.input(2) != nil && !n.in[2].all(0) {
		lack("in training mode")
	}
	x := n.in[0]
	if n.op == "Identity" && x.named() && !madeUp.MatchString(n.Output[0]) { // An exporter stores tensors with equal values once.
		x = new(*x)
		x.name = n.Output[0]
	}
	return x
}

// requiredInputs are those of the operators that need another number than one, beside the [functions].
var requiredInputs = map[string]int{
	"Constant": 0, "Loop": 0, "SequenceEmpty": 0, "SequenceAt": 2, "SequenceInsert": 2, "CastLike": 2, "CumSum": 2, "Mod": 2, "Gather": 2, "GatherND": 2, "ArrayFeatureExtractor": 2, "Expand": 2, "Tile": 2,
	"Gemm": 2, "MatMul": 2, "Conv": 2, "LayerNormalization": 2, "RMSNormalization": 2,
	"Range": 3, "RNN": 3, "GRU": 3, "LSTM": 3, "InstanceNormalization": 3, "GroupNormalization": 3, "BatchNormalization": 5,
}

var (
	variadic = []string{"Concat", "Max", "Mean", "Min", "Scan", "SequenceConstruct", "Sum"}

	// These occur in the arithmetic of shapes, where a list may be empty.
	takeEmpty = []string{"Cast", "CastLike", "Concat", "ConstantOfShape", "Expand", "Gather", "Identity", "Reshape", "Shape", "Size", "Slice", "Squeeze", "Unsqueeze"}
)

// checkInputs makes sure of those that the operator needs. It reads any others by [node.input].
func (n *node) checkInputs() {
	required, listed := requiredInputs[n.op]
	f, isFunction := functions[n.op]
	switch {
	case slices.Contains(variadic, n.op):
		required = max(1, len(n.in))
	case isFunction:
		required = f.arity()
	case !listed:
		required = 1
	}
	if len(n.in) < required || slices.Contains(n.in[:required], nil) || len(n.in) > required && (isFunction || n.op == "Mod") {
		fail("has the inputs %.80s; expected %d", array.List(n.Input), required)
	}
	for i, x := range n.in {
		if may, must := n.takesSequence(i); x != nil && !may {
			checkTensors(x)
		} else if must && !x.isSequence {
			fail("has a tensor where a sequence is expected")
		}
		if i < required && slices.Contains(x.dims, 0) && !isFunction && !slices.Contains(takeEmpty, n.op) {
			lack("whose input %d is empty", i)
		}
	}
}
