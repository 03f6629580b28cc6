// Package run keeps a search or a sampler in a folder, as the nograd command does.
//
// To make a run, pass a [Task] and a [Request] to [New]. The task is a model with its data, which a [Source]
// loads, or any function. Whatever the request leaves out is chosen for that task. However the run
// ends, [Folder.Resume] goes on with the same bits.
//
// To use a run's result, [Open] its folder: [Folder.Predict] prepares new data
// as the run prepared its own, without which its vectors may be of no use.
//
// docs/commands.md describes the options and the files.
package run
