package cli

import (
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

const (
	refreshEvery = 100 * time.Millisecond
	barSteps     = 1000
)

// A progressBar shows how much of a budget is spent, and erases itself at the end.
type progressBar struct {
	file    *os.File
	rewards bool
	display *mpb.Progress
	bar     *mpb.Bar
	status  atomic.Pointer[string] // read by the display's goroutine
	due     time.Duration          // when the status is next worth formatting
}

// canRedraw reports whether the file is a terminal that can redraw a line.
func canRedraw(file *os.File) bool {
	return cupwriter.New(file, false).IsTerminal() && os.Getenv("TERM") != "dumb"
}

// start needs a file that can redraw a line.
func (p *progressBar) start(evaluator eval.Evaluator) {
	out := screen{cupwriter.New(p.file, false), p.file}
	p.display = mpb.New(mpb.WithConsoleWriter(out), mpb.WithRefreshRate(refreshEvery))
	p.status.Store(new(""))
	p.bar = p.display.AddBar(barSteps,
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Percentage(decor.WC{W: 6, C: decor.DindentRight})),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
			if r, ok := evaluator.(*remote); ok && r.Stalled() != nil {
				return r.Stalled().Error()
			}
			return *p.status.Load()
		})),
	)
}

func (p *progressBar) update(now run.Progress) {
	share, evals, elapsed := now.Share, now.Evals, now.Elapsed
	if elapsed < p.due {
		return
	}
	p.due = elapsed + refreshEvery
	status := fmt.Sprintf("loss %-8.4g", now.Loss)
	if p.rewards {
		status = fmt.Sprintf("return %-8.4g", 0-now.Loss)
	}
	if !math.IsNaN(now.TestLoss) {
		status += fmt.Sprintf(" test %-7.4g", now.TestLoss)
	}
	if !math.IsNaN(now.TestAccuracy) {
		status += fmt.Sprintf(" %4.1f%%", 100*now.TestAccuracy)
	}
	const longest = 1000 * time.Hour
	seconds := max(elapsed, time.Microsecond).Seconds()
	left := time.Duration(min(seconds*(1-share)/share, longest.Seconds())) * time.Second
	p.status.Store(new(fmt.Sprintf("%s %8s evals/s %6v left", status, spelling.Count(int64(float64(evals)/seconds)), left)))
	p.bar.SetCurrent(int64(share * barSteps))
}

// close does nothing to a bar that has not started.
func (p *progressBar) close() {
	if p.bar == nil {
		return
	}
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
