package driver

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// script is a method of two steps that notes what the driver asks of it.
type script struct {
	calls  []string
	steps  int
	failAt string
}

func (s *script) call(name string) error {
	s.calls = append(s.calls, name)
	if name == s.failAt {
		return io.EOF
	}
	return nil
}

func (s *script) Done() bool    { return s.steps == 2 }
func (s *script) Report() error { return s.call("report") }
func (s *script) Save(ended bool) error {
	return s.call(map[bool]string{false: "save", true: "end"}[ended])
}

func (s *script) Step(ctx context.Context) error {
	if s.failAt == "never" {
		<-ctx.Done()
		return ctx.Err()
	}
	s.steps++
	return s.call("step")
}

func TestTheMethodIsSavedWhateverEndsIt(t *testing.T) {
	for failAt, want := range map[string]string{
		"":       "save step report step report end",
		"step":   "save step save",
		"report": "save step report save",
		"save":   "save",
	} {
		s := &script{failAt: failAt}
		err := Loop{Elapsed: new(time.Duration), Interval: time.Hour}.Run(t.Context(), s)
		if got := strings.Join(s.calls, " "); got != want || (err == nil) != (failAt == "") {
			t.Errorf("failing at %q: got %q and the error %v, want %q", failAt, got, err, want)
		}
	}
}

func TestTheTimeCountsEarlierRunsAndEndsAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, elapsed, start := &script{failAt: "never"}, time.Hour, time.Now()
		err := Loop{Elapsed: &elapsed, Limit: 3 * time.Hour}.Run(t.Context(), s)
		if got := strings.Join(s.calls, " "); err != nil || got != "save end" || elapsed != 3*time.Hour || time.Since(start) != 2*time.Hour {
			t.Errorf("got %q after %v, and the error %v", got, elapsed, err)
		}
	})
}
