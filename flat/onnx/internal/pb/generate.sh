#!/usr/bin/env bash
# Writes onnx.pb.go from ONNX's schema, which the Python package onnx ships. Needs protoc.
#
#     generate.sh path/to/onnx.proto
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A name of our own keeps the registry of protobuf from clashing with another copy in a user's program.
mkdir "$scratch/nograd"
sed 's/^package onnx;/package nograd.onnx;/' "$1" >"$scratch/nograd/onnx.proto"
cd "$(dirname "$0")"
go build -o "$scratch/" google.golang.org/protobuf/cmd/protoc-gen-go
protoc -I "$scratch" --descriptor_set_out="$scratch/schema" nograd/onnx.proto # which leaves out the comments
protoc --descriptor_set_in="$scratch/schema" --plugin="$scratch/protoc-gen-go" --go_out=. --go_opt='Mnograd/onnx.proto=./;pb' nograd/onnx.proto
