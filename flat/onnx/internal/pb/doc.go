// Package pb holds the messages of an ONNX file. generate.sh makes onnx.pb.go from onnx.proto of
// ONNX 1.21, which is by the ONNX Project Contributors, under the Apache License 2.0.
package pb
