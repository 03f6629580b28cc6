package cli

import (
	"fmt"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A poolSize is what eval.NewPoolWithin reserves: a workspace and a vector for each worker.
type poolSize struct {
	Workers     int   `json:"workers"`
	WorkerBytes int64 `json:"worker_bytes"`
	workspace   int64
}

func (p poolSize) bytes() int64 { return int64(p.Workers) * p.WorkerBytes }

func (p poolSize) tooLarge(memory byteSize) error {
	return fmt.Errorf("--memory is %s bytes, but one worker needs %s", grouped(int64(memory)), grouped(p.WorkerBytes))
}

// sizePool returns the pool that a budget allows, where zero is none. It has no
// workers if not even one with the smallest tile fits.
func sizePool(model *flat.Model, workers int, memory int64) (poolSize, error) {
	program, err := cpu.Measure(plan.WithLoss(model, 0), kernel.Must())
	if err == nil && memory != 0 {
		program, err = program.Within(memory)
	}
	if err != nil {
		return poolSize{}, err
	}
	size := poolSize{workers, program.WorkerBytes(), int64(program.ArenaBytes())}
	if memory == 0 {
		return size, nil
	}
	size.Workers = int(min(int64(workers), memory/size.WorkerBytes))
	return size, nil
}

// shareMemory divides --memory between the training evaluator and so many
// held-out pools. Those are used less, so beyond one worker each they get only
// what the training workers leave. A card's budget is not theirs to take from.
func (f computeFlags) shareMemory(model *flat.Model, pools int64) (train, heldOut byteSize, err error) {
	memory, sharers := int64(f.Memory), pools+1
	if memory == 0 || pools == 0 {
		return f.Memory, 0, nil
	}
	if f.Device.cuda {
		sharers = pools
	}
	size, err := sizePool(model, f.workers(), max(1, memory/sharers))
	switch {
	case err != nil:
		return 0, 0, err
	case size.Workers == 0:
		return 0, 0, fmt.Errorf("--memory is %s bytes; with held-out data, expected at least %s", grouped(memory), grouped(sharers*size.WorkerBytes))
	case f.Device.cuda:
		return f.Memory, byteSize(size.bytes()), nil
	}
	left := memory/size.WorkerBytes - int64(f.workers())
	each := min(int64(size.Workers), max(1, left/pools)) * size.WorkerBytes
	return byteSize(memory - pools*each), byteSize(each), nil
}
