package gpu

import (
	"errors"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/crew"
)

// makerFloats is enough members at a time that waking the maker costs little beside making them.
const makerFloats = 1 << 18

var errExited = errors.New("the population's Member called runtime.Goexit")

// maker runs users' Member methods on a goroutine of its own. On the card's
// goroutine, one that called runtime.Goexit would end the thread that holds the context.
type maker struct {
	dim, most int
	buffer    []float32
	orders    chan order
	done      chan error
}

type order struct {
	population eval.Population
	first, n   int
}

func startMaker(dim int) *maker {
	most := max(1, min(maxMembers, makerFloats/max(1, dim)))
	m := &maker{dim: dim, most: most, buffer: make([]float32, most*dim), orders: make(chan order), done: make(chan error)}
	go m.serve()
	return m
}

// members returns n members, at most m.most, which are valid until the next call.
func (m *maker) members(population eval.Population, first, n int) ([]float32, error) {
	m.orders <- order{population, first, n}
	if err := <-m.done; err != nil {
		return nil, err
	}
	return m.buffer[:n*m.dim], nil
}

// serve replaces its goroutine if a Member ends it.
func (m *maker) serve() {
	stopped := false
	defer func() {
		err := errExited
		if cause := recover(); cause != nil {
			err = crew.PanicError(cause)
		} else if stopped {
			return
		}
		go m.serve()
		m.done <- err
	}()
	for o := range m.orders {
		for i := range o.n {
			o.population.Member(o.first+i, m.buffer[i*m.dim:][:m.dim:m.dim])
		}
		m.done <- nil
	}
	stopped = true
}

func (m *maker) stop() { close(m.orders) }
