package kernel

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

// Supported returns the sets that this CPU can run, fastest first and plain Go last.
func Supported() []*Set { return append(tuned(), Plain(8)) }

// Chosen returns the set that NOGRAD_KERNELS names, or else the fastest one
// that agrees with its twins. With an error it returns the plain Go set.
func Chosen() (*Set, error) { return chosen() }

// Must is Chosen for code that runs only after Chosen's error has been reported.
func Must() *Set {
	s, _ := chosen()
	return s
}

var chosen = sync.OnceValues(func() (*Set, error) {
	return choose(Supported(), os.Getenv("NOGRAD_KERNELS"), os.Stderr)
})

func choose(sets []*Set, name string, warnings io.Writer) (*Set, error) {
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
		_, _ = fmt.Fprintf(warnings, "nograd: warning: not using the %s kernels: %v\n", s.Name, err)
	}
	if name != "" && name != plain.Name {
		return plain, fmt.Errorf("NOGRAD_KERNELS is %q, but this CPU runs only %s", name, strings.Join(append(names, plain.Name), ", "))
	}
	return plain, nil
}
