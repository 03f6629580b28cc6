// Package run keeps a search or a sampler in a folder, as the nograd command does.
//
// To use a run's result, [Open] its folder: [Folder.Predict] prepares new data
// as the run prepared its own, without which its vectors may be of no use.
//
// To make a run, load a [Task] from a [Source], and pass it to [NewSearch] or
// [NewChains]. However that ends, [Folder.ResumeSearch] or [Folder.ResumeChains]
// goes on with the same bits. docs/commands.md describes the files.
package run
