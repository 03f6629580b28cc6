package eval

import (
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A PoolSize is the memory that a [Pool] reserves.
type PoolSize struct {
	Workers        int
	WorkspaceBytes int64 // of one [Workspace]; a [Network] takes no more
	WorkerBytes    int64 // a workspace and a vector, and as much again if the model has metrics
}

// Bytes returns the memory of all workers.
func (s PoolSize) Bytes() int64 { return int64(s.Workers) * s.WorkerBytes }

// SizePool returns what [NewPoolWithin] would reserve for a model on this CPU. If not even one
// worker fits, it returns an error, and the size of the smallest.
func SizePool(model *flat.Model, workers int, memory int64) (PoolSize, error) {
	set, err := kernel.Chosen()
	if err != nil {
		return PoolSize{}, err
	}
	if model.ReadsData() && graph.Of(model).Episode == nil {
		return PoolSize{}, option.Errorf("the simulator reads data, whose shape is not known; expected {Data}")
	}
	plans := []*plan.Plan{plan.WithLoss(model, 0)}
	if g := graph.WithMetrics(model); g.Metrics != nil {
		plans = append(plans, plan.Of(g.ForLabels(0)))
	}
	programs := make([]*cpu.Program, len(plans))
	for i, p := range plans {
		if programs[i], err = cpu.Measure(p, set); err != nil {
			return PoolSize{}, err
		}
	}
	return sizePool(programs, workers, memory)
}

// sizePool takes the programs that each worker runs. It compiles them again, in place, if that lets one worker fit.
func sizePool(programs []*cpu.Program, workers int, memory int64) (size PoolSize, err error) {
	if size.Workers, err = crew.Size(workers); err != nil {
		return PoolSize{}, err
	}
	for i := range programs {
		if memory != 0 {
			if programs[i], err = programs[i].Within(memory / int64(len(programs))); err != nil {
				return PoolSize{}, err
			}
		}
		size.WorkerBytes += programs[i].WorkerBytes()
	}
	size.WorkspaceBytes = int64(programs[0].ArenaBytes())
	if memory != 0 {
		size.Workers = int(max(0, min(int64(size.Workers), memory/size.WorkerBytes)))
	}
	if size.Workers == 0 {
		err = option.Errorf("{Memory} is %s bytes, but one worker needs %s", spelling.Count(max(0, memory)), spelling.Count(size.WorkerBytes))
	}
	return size, err
}
