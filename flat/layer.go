package flat

import (
	"fmt"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Layer is one of [Dense], [Conv], [MaxPool], [AvgPool], [GlobalAvgPool],
// [Flatten], [Reshape], [Activate], [Softmax], [Normalize], [BatchNorm],
// [LayerNorm], [SympNet], [Diagonal], [Embedding], [RNN], [GRU], [LSTM],
// [Attention], [Memory], [Formula], and the blocks [Repeat] and [Residual].
//
// Every layer has three optional fields. Name replaces the default name, which
// is the layer's type and its number among layers of that type: conv1, conv2,
// dense1. Act is applied to the layer's outputs, except in a SympNet. From
// names an earlier layer, or "input", to read in place of the layer before.
type Layer interface {
	// form describes a copy of the layer.
	form() form

	// resolve checks the layer against its input. It returns a Node with
	// Layer, Out and the Tensors' own names and shapes set. The Node shares no
	// memory with the receiver, and resolving its Layer changes nothing more.
	// Out is nil where only build can tell it.
	resolve(in Shape) (Node, error)

	// build adds a resolved layer to the graph, and returns its output before Act.
	build(s site) (*graph.Node, error)
}

// A site is a layer's place in the graph.
type site struct {
	*graph.Builder
	x       *graph.Node   // its input
	tensors []*graph.Node // in the order of the node's
	node    *Node
	chain   *builder // for blocks and formulas, which reach other layers
}

// layerTypes holds one layer of each type. All else that this package knows
// of a type is in its methods.
var layerTypes = []Layer{
	Dense{}, Conv{}, MaxPool{}, AvgPool{}, GlobalAvgPool{},
	Flatten{}, Reshape{}, Activate{}, Softmax{}, Normalize{},
	BatchNorm{}, LayerNorm{}, SympNet{}, Diagonal{}, Formula{}, Repeat{}, Residual{},
	Embedding{}, RNN{}, GRU{}, LSTM{}, Attention{}, Memory{},
}

// A form gives code that handles all types of layer access to the fields of one.
type form struct {
	kind       string // the type's name in a model file
	layer      Layer  // points to the copy that the fields below point into
	name, from *string
	act        *Activation // nil if none follows the layer
	settings   []setting   // but for name and act

	// transparent is set if the layer only selects, averages, rescales or moves values,
	// so that an activation after it counts as that of the layer before.
	transparent bool
}

// A trainable layer has parameters.
type trainable interface {
	initialize(n Node, params []float32, s sampler)
	multiplyAdds(n Node) int64
}

// A calibrated layer holds numbers that are no part of the parameter vector.
type calibrated interface {
	statistics() int
}

// A settingError blames one setting, so that the reader of a model file can
// point to its line.
type settingError struct {
	key string
	error
}

func (e settingError) Unwrap() error { return e.error }

func settingErrorf(key, format string, args ...any) error {
	return settingError{key, fmt.Errorf(format, args...)}
}

// checkRange returns an error unless n is at least least, and small enough to
// be a length or a distance within a sample.
func checkRange(key string, n, least int) error {
	if n < least || n > maxValues {
		return settingErrorf(key, "%s is %d; expected %d to %d", key, n, least, maxValues)
	}
	return nil
}
