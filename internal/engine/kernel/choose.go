package kernel

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// Supported returns the sets that this CPU can run, fastest first and plain Go last.
func Supported() []*Set { return append(tuned(), Plain(8)) }

// Chosen returns the set that NOGRAD_KERNELS names, or else the fastest one
// that agrees with its twins. With an error it returns the plain Go set.
func Chosen() (*Set, error) { return chosen().set, chosen().err }

// PassedOver says why each faster set was not chosen.
func PassedOver() []error { return chosen().passedOver }

// Must is Chosen for code that cannot return an error. It panics instead.
func Must() *Set {
	c := chosen()
	if c.err != nil {
		panic("nograd: " + c.err.Error())
	}
	return c.set
}

type choice struct {
	set        *Set
	err        error
	passedOver []error
}

var chosen = sync.OnceValue(func() *choice {
	var c choice
	c.set, c.err = c.choose(Supported(), os.Getenv("NOGRAD_KERNELS"))
	return &c
})

func (c *choice) choose(sets []*Set, name string) (*Set, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	plain := sets[len(sets)-1]
	var names []string
	for _, s := range sets[:len(sets)-1] {
		names = append(names, s.Name)
		if name != "" && name != s.Name {
			continue
		}
		err := compare(s, Plain(s.Lanes), trial{size: 1, floats: func(n int) []float32 { return make([]float32, n) }})
		if err == nil {
			return s, nil
		}
		if name != "" {
			return plain, fmt.Errorf("NOGRAD_KERNELS=%s: %w", name, err)
		}
		c.passedOver = append(c.passedOver, fmt.Errorf("not using the %s kernels: %w", s.Name, err))
	}
	if name != "" && name != plain.Name {
		return plain, fmt.Errorf("NOGRAD_KERNELS is %q, but this CPU runs only %s", name, strings.Join(append(names, plain.Name), ", "))
	}
	return plain, nil
}
