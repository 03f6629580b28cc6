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
	WorkerBytes    int64 // a workspace and a vector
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
	program, err := cpu.Measure(plan.WithLoss(model, 0), set)
	if err != nil {
		return PoolSize{}, err
	}
	_, size, err := sizePool(program, workers, memory)
	return size, err
}

// sizePool also returns the program, compiled again if that lets one worker fit.
func sizePool(program *cpu.Program, workers int, memory int64) (_ *cpu.Program, size PoolSize, err error) {
	if workers, err = crew.Size(workers); err == nil && memory != 0 {
		program, err = program.Within(memory)
	}
	if err != nil {
		return nil, size, err
	}
	size = PoolSize{workers, int64(program.ArenaBytes()), program.WorkerBytes()}
	if memory != 0 {
		size.Workers = int(max(0, min(int64(workers), memory/size.WorkerBytes)))
	}
	if size.Workers == 0 {
		err = option.Errorf("{Memory} is %s bytes, but one worker needs %s", spelling.Count(max(0, memory)), spelling.Count(size.WorkerBytes))
	}
	return program, size, err
}
