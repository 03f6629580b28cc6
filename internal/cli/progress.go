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
)

const (
	refreshEvery = 100 * time.Millisecond
	barSteps     = 1000
)

// A progressBar shows how much of a budget is spent, and erases itself at the end.
type progressBar struct {
	display *mpb.Progress
	bar     *mpb.Bar
	status  atomic.Pointer[string] // read by the display's goroutine
	due     time.Duration          // when the status is next worth formatting
}

// canRedraw reports whether the file is a terminal that can redraw a line.
func canRedraw(file *os.File) bool {
	return cupwriter.New(file, false).IsTerminal() && os.Getenv("TERM") != "dumb"
}

// newProgressBar returns nil unless the file can redraw a line.
func newProgressBar(file *os.File, evaluator eval.Evaluator) *progressBar {
	if !canRedraw(file) {
		return nil
	}
	out := screen{cupwriter.New(file, false), file}
	p := &progressBar{display: mpb.New(mpb.WithConsoleWriter(out), mpb.WithRefreshRate(refreshEvery))}
	p.status.Store(new(""))
	p.bar = p.display.AddBar(barSteps,
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Percentage(decor.WC{W: 6, C: decor.DindentRight})),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
			if r, ok := evaluator.(*remote); ok && r.Waiting() {
				return waitingStatus
			}
			return *p.status.Load()
		})),
	)
	return p
}

// update takes the share of the run that is done, from 0 to 1.
func (p *progressBar) update(share float64, evals int64, elapsed time.Duration, loss float64, test heldOut) {
	if elapsed < p.due {
		return
	}
	p.due = elapsed + refreshEvery
	status := fmt.Sprintf("loss %-8.4g", loss)
	if !math.IsNaN(test.loss) {
		status += fmt.Sprintf(" test %-7.4g", test.loss)
	}
	if !math.IsNaN(test.accuracy) {
		status += fmt.Sprintf(" %4.1f%%", 100*test.accuracy)
	}
	const longest = 1000 * time.Hour
	seconds := max(elapsed, time.Microsecond).Seconds()
	left := time.Duration(min(seconds*(1-share)/share, longest.Seconds())) * time.Second
	p.status.Store(new(fmt.Sprintf("%s %8s evals/s %6v left", status, grouped(int64(float64(evals)/seconds)), left)))
	p.bar.SetCurrent(int64(share * barSteps))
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
