package memory

import (
	"fmt"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/nograd-go/nograd/internal/spelling"
)

// limit is the memory of the machine, or of the container if that is less. It is zero if unknown.
var limit = sync.OnceValue(func() uint64 {
	machine, _ := memlimit.FromSystem()
	if container, err := memlimit.FromCgroup(); err == nil && container < machine {
		return container
	}
	return machine
})

// Check refuses to let something take more memory than there is, since Go cannot recover from that.
func Check(what string, bytes float64) error {
	if most := float64(limit()); most > 0 && bytes > most {
		return fmt.Errorf("%s would take %s of memory, but there is only %s", what, spelling.Size(bytes), spelling.Size(most))
	}
	return nil
}
