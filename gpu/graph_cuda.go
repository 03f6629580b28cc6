//go:build cuda

package gpu

/*
#include <cuda.h>

// Package cu cannot instantiate a graph, or change one. A launch has at most so many arguments, of eight bytes each.
enum { mostArguments = 32 };

typedef struct {
	CUfunction function;
	unsigned blocks, members, threads, count;
	unsigned long long arguments[mostArguments];
} launch;

static CUDA_KERNEL_NODE_PARAMS describeNode(launch *l, void **slots) {
	for (unsigned i = 0; i < l->count; i++) slots[i] = &l->arguments[i];
	return (CUDA_KERNEL_NODE_PARAMS){
		.func = l->function, .gridDimX = l->blocks, .gridDimY = l->members, .gridDimZ = 1,
		.blockDimX = l->threads, .blockDimY = 1, .blockDimZ = 1, .kernelParams = slots,
	};
}

// The node comes after the previous one, unless that is NULL.
static CUresult addNode(CUgraphNode *node, CUgraph graph, CUgraphNode previous, launch l) {
	void *slots[mostArguments];
	const CUDA_KERNEL_NODE_PARAMS params = describeNode(&l, slots);
	return cuGraphAddKernelNode(node, graph, previous ? &previous : NULL, previous != NULL, &params);
}

static CUresult amendNode(CUgraphExec graph, CUgraphNode node, launch l) {
	void *slots[mostArguments];
	const CUDA_KERNEL_NODE_PARAMS params = describeNode(&l, slots);
	return cuGraphExecKernelNodeSetParams(graph, node, &params);
}
*/
import "C"

import (
	"unsafe"

	"github.com/nograd-go/nograd/gpu/internal/cuda"
)

// A cudaGraph is a chain of launches.
type cudaGraph struct {
	executable C.CUgraphExec
	nodes      []C.CUgraphNode
}

func (c *card) describe(l launch) C.launch {
	function := *(*C.CUfunction)(unsafe.Pointer(&c.functions[l.entry])) // A cu.Function is that handle alone.
	d := C.launch{function: function, blocks: C.uint(l.blocks), members: C.uint(l.members), threads: cuda.Threads, count: C.uint(len(c.slots))}
	*(*cuda.Args)(unsafe.Pointer(&d.arguments)) = l.args
	return d
}

func (c *card) record(launches []launch) (int, error) {
	var graph C.CUgraph
	if err := status(C.cuGraphCreate(&graph, 0)); err != nil {
		return 0, failed("making a graph", err)
	}
	c.undo = append(c.undo, func() error { return status(C.cuGraphDestroy(graph)) }) // Its nodes' handles are needed until then.
	var g cudaGraph
	var node C.CUgraphNode
	for _, l := range launches {
		if err := status(C.addNode(&node, graph, node, c.describe(l))); err != nil {
			return 0, failed("adding a launch to a graph", err)
		}
		g.nodes = append(g.nodes, node)
	}
	var executable C.CUgraphExec
	if err := status(C.cuGraphInstantiateWithFlags(&executable, graph, 0)); err != nil {
		return 0, failed("instantiating a graph", err)
	}
	c.undo = append(c.undo, func() error { return status(C.cuGraphExecDestroy(executable)) })
	g.executable = executable
	c.graphs = append(c.graphs, g)
	return len(c.graphs) - 1, nil
}

func (c *card) amend(graph, node int, l launch) error {
	g := c.graphs[graph]
	return failed("changing a graph", status(C.amendNode(g.executable, g.nodes[node], c.describe(l))))
}

func (c *card) replay(graph int) error {
	return failed("launching a graph", status(C.cuGraphLaunch(c.graphs[graph].executable, C.CUstream(unsafe.Pointer(c.stream.C())))))
}
