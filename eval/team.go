package eval

import (
	"context"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/crew"
)

// Thresholds for sharing out work, in estimated nanoseconds.
const (
	worthAWorker = 10_000
	worthAnItem  = 2_000
)

// itemsPerWorker is enough for the workers to finish at nearly the same time.
const itemsPerWorker = 16

// A team is the goroutines on which a pool, and all that is made from it, take turns.
type team struct {
	crew *crew.Crew
	size int

	// The crew's methods. Binding one allocates, so that is done once. Tests wrap runJob to see which jobs run.
	runJob func(ctx context.Context, job crew.Job, items, workers int) error
	failed func() bool
}

func newTeam(size int) *team {
	c := crew.New(size)
	return &team{crew: c, size: size, runJob: c.Run, failed: c.Failed}
}

// workersFor returns how many workers repay their waking, for work of so many nanoseconds.
func (t *team) workersFor(cost int) int { return min(t.size, max(1, cost/worthAWorker)) }

// partSize divides n samples into about that many parts: whole tiles, unless that would leave workers idle.
func partSize(program *cpu.Program, n, parts int) int {
	unit := program.Tile()
	if ceilDiv(n, unit) < ceilDiv(parts, itemsPerWorker) {
		unit = program.Lanes()
	}
	return unit * max(ceilDiv(n, unit*parts), worthAnItem/program.Cost(unit))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
