// Package cli is the nograd command: its flags, messages, progress bars and charts.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/cmd/internal/version"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Exit statuses other than success.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130 // as a shell reports SIGINT
)

var errInterrupted = errors.New("interrupted")

// errNoData is a fault of usage that shows only once the model is known.
var errNoData = errors.New("missing flags: --data=X (see --help)")

type commands struct {
	Version kong.VersionFlag `help:"Print the version."`

	Demo    demoCommand    `cmd:"" help:"Train a small CNN on handwritten digits, in seconds."`
	Inspect inspectCommand `cmd:"" help:"List a model's layers, parameters and cost."`
	Init    initCommand    `cmd:"" help:"Write an initial parameter vector."`
	Eval    evalCommand    `cmd:"" help:"Print the loss of each parameter vector."`
	Predict predictCommand `cmd:"" help:"Write a model's outputs."`
	Rollout rolloutCommand `cmd:"" help:"Run a simulator's episodes, and write the course of their states."`
	Search  searchCommand  `cmd:"" help:"Minimise the loss with an evolution strategy."`
	Sample  sampleCommand  `cmd:"" help:"Draw parameter vectors by MCMC."`
	Resume  resumeCommand  `cmd:"" help:"Go on with a run from its last checkpoint, or extend it."`
	Convert convertCommand `cmd:"" help:"Convert weights between formats, or import an ONNX model."`
	Worker  workerCommand  `cmd:"" help:"Evaluate for a cluster, until stopped."`
	Bench   benchCommand   `cmd:"" help:"Measure the time and allocations of an evaluation."`
}

// A console is the standard streams. Results go to out, and all else to err.
type console struct {
	args []string
	in   io.Reader
	out  io.Writer
	err  *os.File
}

// gave reports whether the command line has a flag.
func (c *console) gave(flag string) bool {
	return slices.ContainsFunc(c.args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
}

// gaveNoWorkers reports whether the command line says --workers 0.
func (c *console) gaveNoWorkers(workers int) bool { return workers == 0 && c.gave("--workers") }

// note writes a message as one line, whatever the file names in it hold.
func (c *console) note(format string, args ...any) {
	message := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(fmt.Sprintf(format, args...))
	_, _ = fmt.Fprintln(c.err, "nograd:", message) // There is nowhere else to report to.
}

// noteAll writes a library's notes.
func (c *console) noteAll(notes []error) {
	for _, note := range notes {
		c.note("%s", withFlags(note))
	}
}

// Main carries out a command line, and returns the exit status.
func Main(args []string, stdin io.Reader, stdout io.Writer, stderr *os.File) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	con := &console{args: args, in: stdin, out: stdout, err: stderr}
	parser := kong.Must(new(commands),
		kong.Name("nograd"),
		kong.Description("Evaluate and train small neural nets without gradients."),
		kong.Writers(con.out, con.err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": version.String()},
		kong.PostBuild(addFlags),
		kong.BindTo(context.Background(), (*context.Context)(nil)),
	)
	command, err := parser.Parse(args)
	if err != nil {
		con.note("%v (see --help)", err)
		return exitUsage
	}
	if err = execute(command, con); err == nil {
		return 0
	}
	con.note("%s", withFlags(err))
	if errors.Is(err, errInterrupted) {
		return exitInterrupted
	}
	if errors.Is(err, errNoData) {
		return exitUsage
	}
	return exitFailed
}

func execute(command *kong.Context, con *console) error {
	for _, workers := range optionsOf(command.Selected()).Only("Workers") {
		shares := con.gave("--listen") || con.gave("--cluster") && command.Selected().Name != "worker"
		if con.gaveNoWorkers(workers.Value().(int)) && !shares {
			return errors.New("--workers is 0; expected at least 1, except in a run with --listen or --cluster")
		}
	}
	if _, err := kernel.Chosen(); err != nil {
		return err
	}
	for _, cause := range kernel.PassedOver() {
		con.note("warning: %v", cause)
	}
	return array.Guard(func() error { return command.Run(con) })
}

// interruptible makes the first Ctrl-C or SIGTERM cancel a context, until stop is called.
// It is for work that has something to save or tidy. A second signal, like one
// at any other time, ends the process at once, even if it is waiting for input.
func interruptible(parent context.Context) (ctx context.Context, stop func()) {
	ctx, stop = signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
