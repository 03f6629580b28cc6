// Package weights moves a model's parameters to and from other tools: .npy
// files, safetensors files, such as a PyTorch state dict, and vectors in the order of
// Flux.destructure. See docs/import.md.
package weights
