// Nograd evaluates and trains small neural nets without gradients.
//
// Run "nograd demo" to see it work, and "nograd --help" for the commands, which
// docs/commands.md describes.
package main

import (
	"os"

	"github.com/nograd-go/nograd/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
