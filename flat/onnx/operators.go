package onnx

import "slices"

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
		return (*converter).numbers
	case "Trilu":
		return (*converter).triangle
	case "Cast", "CastLike":
		return (*converter).cast
	case "LeakyRelu", "Elu", "Celu", "Selu", "Swish", "Gelu", "HardSigmoid", "ThresholdedRelu":
		return (*converter).activation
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
	case "Pad":
		return (*converter).pad
	case "Resize":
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
	if reductions[op]+folds[op] != "" {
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

// branch converts an If whose condition follows from shapes.
func (c *converter) branch(n *node) (results []*item) {
	taken, other := n.attribute("then_branch").GetG(), n.attribute("else_branch").GetG()
	if n.constant(0).all(0) {
		taken = other
	}
	c.include(taken)
	for _, output := range taken.GetOutput() {
		results = append(results, c.item(output.GetName()))
	}
	if slices.Contains(results, nil) {
		return nil
	}
	return results
}
