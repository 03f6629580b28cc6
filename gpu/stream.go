package gpu

import "github.com/nograd-go/nograd/internal/memory"

// stream queues work on a driver, and keeps the first error until [stream.finish].
// All copies pass through one pinned buffer, which is reused after each wait.
type stream struct {
	driver driver
	pinned []byte
	err    error
	busy   bool // the driver has been given work since the last wait

	// pinned[sent:used] is still to be copied to dst. Uploads that adjoin become one copy.
	sent, used int
	dst        uint64

	pending []launch // come before that copy
	replayer
}

func (s *stream) upload(dst uint64, data []byte) {
	for len(data) > 0 && s.err == nil {
		if s.used == len(s.pinned) {
			s.wait()
		}
		if dst != s.dst+uint64(s.used-s.sent) {
			s.flush()
			s.dst = dst
		}
		n := copy(s.pinned[s.used:], data)
		s.used, dst, data = s.used+n, dst+uint64(n), data[n:]
	}
}

func (s *stream) flush() {
	if s.used == s.sent {
		return
	}
	if s.dispatch(); s.err == nil {
		s.busy, s.err = true, s.driver.upload(s.dst, s.pinned[s.sent:s.used])
	}
	s.dst, s.sent = s.dst+uint64(s.used-s.sent), s.used
}

func (s *stream) launch(l launch) {
	s.flush()
	if s.pending = append(s.pending, l); len(s.pending) == mostReplayed {
		s.dispatch()
	}
}

func (s *stream) dispatch() {
	if len(s.pending) > 0 && s.err == nil {
		s.busy, s.err = true, s.send(s.driver, s.pending)
	}
	s.pending = s.pending[:0]
}

// fetch fills dst from the card.
func (s *stream) fetch(dst []float32, src uint64) {
	for done := 0; done < len(dst) && s.err == nil; {
		done += copy(dst[done:], memory.As[float32](s.download(src+uint64(4*done), 4*(len(dst)-done))))
	}
}

// download returns as much of size bytes as the buffer holds, valid until the
// next copy; or nil after an error. The stream's order makes it safe to reuse
// room that uploads were sent from.
func (s *stream) download(src uint64, size int) []byte {
	data := s.pinned[:min(size, len(s.pinned))]
	s.flush()
	if s.dispatch(); s.err == nil {
		s.busy, s.err = true, s.driver.download(data, src)
	}
	if s.wait(); s.err != nil {
		return nil
	}
	return data
}

// wait lets the card catch up. It does so after an error too, as copies may still be reading the buffer.
func (s *stream) wait() {
	s.flush()
	if s.dispatch(); s.busy {
		if err := s.driver.synchronize(); s.err == nil {
			s.err = err
		}
	}
	s.busy, s.sent, s.used = false, 0, 0
}

// finish waits, and then returns and forgets the first error.
func (s *stream) finish() error {
	s.wait()
	err := s.err
	s.err = nil
	return err
}
