// Package rewrite turns a model's graph into graphs that need less arithmetic, where only a part of the model moves
// from one evaluation to the next. It knows no back end.
//
// One analysis, the cut, finds the nodes that a movement reaches. Each rewrite asks it about another movement:
//
//   - [Freeze] marks what the free parameters do not reach, and [Divide] makes that a graph of its own.
//   - [Factorize] gives layers the factors of low-rank noise, so that their products with the mean do not move.
//   - [Perturb] makes a graph for what follows each set of units that node perturbation moves.
//
// The graphs that they take have one loss: see [graph.Graph.ForLabels].
package rewrite
