package gpu

import "github.com/nograd-go/nograd/gpu/internal/cuda"

// driver is one card, as seen from the thread that opened it. Copies and
// launches join one stream, and are complete only after synchronize.
type driver interface {
	name() string
	freeMemory() (int, error)
	load(*cuda.Program) (firstEntry int, err error)
	reserve(deviceBytes, pinnedBytes int) (device uint64, pinned []byte, err error)

	upload(dst uint64, pinned []byte) error
	download(pinned []byte, src uint64) error
	launch(launch) error
	synchronize() error

	// record makes a graph of launches, one after another. amend changes one of those for later replays.
	record([]launch) (graph int, err error)
	amend(graph, node int, l launch) error
	replay(graph int) error

	// close frees whatever has been acquired, even after an error.
	close() error
}
