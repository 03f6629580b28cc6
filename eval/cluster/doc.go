// Package cluster evaluates populations on many machines, through NATS JetStream.
//
// An [Evaluator] cuts each population into tasks, and [Serve] is the worker that
// does them. Workers need no files, may come and go at any time, and serve every
// run on their server. [Listen] embeds a server, for those who have none.
//
// JetStream queues the tasks, and hands those of a dead worker to another.
// Results are keyed by call and range, so a task that is done twice is harmless,
// and with tuned CPU kernels the losses have the bits of a local pool's.
package cluster
