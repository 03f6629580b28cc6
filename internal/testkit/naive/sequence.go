package naive

import (
	"math"

	"github.com/nograd-go/nograd/flat"
)

// affine returns W·x + b, for a node's tensors of those numbers.
func affine(node flat.Node, params []float64, weight, bias int, x []float64) []float64 {
	y := make([]float64, node.Tensors[weight].Shape[0])
	for i := range y {
		y[i] = params[node.Tensors[bias].Offset+i]
		for k, v := range x {
			y[i] += params[node.Tensors[weight].Offset+i*len(x)+k] * v
		}
	}
	return y
}

func recurrent(node flat.Node, params, x []float64) (outputs []float64) {
	n, sigmoid := node.Out[len(node.Out)-1], func(a float64) float64 { return activate(flat.Sigmoid, a) }
	h, cell := make([]float64, n), make([]float64, n)
	for width := node.In[len(node.In)-1]; len(x) > 0; x = x[width:] {
		a, b := affine(node, params, 0, 2, x[:width]), affine(node, params, 1, 3, h)
		for i := range h {
			sum := func(gate int) float64 { return a[gate*n+i] + b[gate*n+i] }
			switch node.Layer.(type) {
			case flat.RNN:
				h[i] = math.Tanh(sum(0))
			case flat.GRU:
				h[i] = (1-sigmoid(sum(1)))*math.Tanh(a[2*n+i]+sigmoid(sum(0))*b[2*n+i]) + sigmoid(sum(1))*h[i]
			case flat.LSTM:
				cell[i] = sigmoid(sum(1))*cell[i] + sigmoid(sum(0))*math.Tanh(sum(2))
				h[i] = sigmoid(sum(3)) * math.Tanh(cell[i])
			}
		}
		outputs = append(outputs, h...)
	}
	return outputs
}

func attend(node flat.Node, l flat.Attention, params, x []float64) (outputs []float64) {
	steps, d := node.In[0], node.In[1]
	var projected [][]float64
	for t := range steps {
		projected = append(projected, affine(node, params, 0, 1, x[t*d:][:d]))
	}
	for t, own := range projected {
		mixed, others, each := make([]float64, d), projected, d/l.Heads
		if l.Causal {
			others = projected[:t+1]
		}
		for first := 0; first < d; first += each {
			scores := make([]float64, len(others))
			for j, other := range others {
				for k := first; k < first+each; k++ {
					scores[j] += own[k] * other[d+k] / math.Sqrt(float64(each))
				}
			}
			for j, other := range others {
				for k := first; k < first+each; k++ {
					mixed[k] += math.Exp(scores[j]-logSumExp(scores)) * other[2*d+k]
				}
			}
		}
		outputs = append(outputs, affine(node, params, 2, 3, mixed)...)
	}
	return outputs
}
