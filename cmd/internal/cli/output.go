package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
)

// outputFlags name a file to write.
type outputFlags struct {
	Out   string `required:"" placeholder:"FILE.npy" help:"The file to write."`
	Force bool   `help:"Replace the file if it exists."`
}

// checkOutput finds, before any input is read, the usual reasons why writeOutput would fail.
func (f outputFlags) checkOutput() error {
	if f.Out == "" {
		return errors.New("--out is empty; expected a file name")
	}
	if info, err := os.Stat(f.Out); err == nil && info.IsDir() {
		return fmt.Errorf("%s: is a folder; expected a file name", f.Out)
	}
	if _, err := os.Lstat(f.Out); err == nil && !f.Force {
		return fmt.Errorf("%s: already exists; choose another name, or add --force to replace it", f.Out)
	}
	folder, _ := filepath.Split(f.Out)
	if _, err := os.Stat(folder + "."); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: the folder %s does not exist", f.Out, folder)
	}
	return nil
}

// writeOutput writes the file whole or not at all. Long work belongs inside
// fill, which runs only once the folder has proved writable.
func (f outputFlags) writeOutput(ctx context.Context, fill func(context.Context, io.Writer) error) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	write := atomicfile.Create
	if f.Force {
		write = atomicfile.Write
	}
	err := write(f.Out, func(w io.Writer) error { return fill(ctx, w) })
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; %s was not written", errInterrupted, f.Out)
	}
	return err
}
