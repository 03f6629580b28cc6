// Package flat describes a neural net whose parameters lie in one []float32.
//
// A [Model] is made from Go values by [New], or from a model file by [Load].
// It knows the shape that each layer takes and gives, and where each weight
// and bias lies in the vector. It holds no parameters and computes nothing:
// the vector belongs to the caller, and package eval turns it into a loss.
//
// Layers mean what they mean in PyTorch, and the vector is in the order of
// torch.nn.utils.parameters_to_vector, so it passes between the two unchanged.
// Shapes describe one sample, channels first, and have no batch axis.
//
// A [Formula] is a layer of the user's own, and [Loss] takes a formula too.
// docs/formulas.md describes their language.
//
// The model file and the limits on a model are described in docs/model-file.md.
package flat
