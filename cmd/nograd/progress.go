package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const refreshEvery = 100 * time.Millisecond

// A progressBar shows how much of a budget is spent, and erases itself at the end.
type progressBar struct {
	display *mpb.Progress
	bar     *mpb.Bar
	total   int64
	status  atomic.Pointer[string] // read by the display's goroutine
	due     time.Duration          // when the status is next worth formatting
}

// newProgressBar returns nil unless the file is a terminal that can redraw a line.
func newProgressBar(file *os.File, total int64) *progressBar {
	out := screen{cupwriter.New(file, false), file}
	if !out.IsTerminal() || os.Getenv("TERM") == "dumb" {
		return nil
	}
	p := &progressBar{display: mpb.New(mpb.WithConsoleWriter(out), mpb.WithRefreshRate(refreshEvery)), total: total}
	p.status.Store(new(""))
	p.bar = p.display.AddBar(total,
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Percentage(decor.WC{W: 6, C: decor.DindentRight})),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *p.status.Load() })),
	)
	return p
}

func (p *progressBar) update(done int64, elapsed time.Duration, loss float64) {
	if elapsed < p.due {
		return
	}
	p.due = elapsed + refreshEvery
	rate := float64(done) / max(elapsed, time.Microsecond).Seconds()
	const longest = 1000 * time.Hour
	left := time.Duration(min(float64(p.total-done)/rate, longest.Seconds())) * time.Second
	p.status.Store(new(fmt.Sprintf("loss %-9.4g %9s evals/s %8v left", loss, grouped(int64(rate)), left)))
	p.bar.SetCurrent(done)
}

func (p *progressBar) close() {
	p.bar.Abort(true)
	p.display.Wait()
}

// A screen draws each frame from the first column. On its own, mpb draws from
// where the cursor is, and the echo of a Ctrl-C would leave half a bar behind.
type screen struct {
	*cupwriter.Writer
	file *os.File
}

func (s screen) Flush(lines int) error {
	if _, err := s.file.WriteString("\r"); err != nil {
		return err
	}
	return s.Writer.Flush(lines)
}
