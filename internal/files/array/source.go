package array

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	// maxStreamBytes limits an array that comes through gzip, zip or a pipe, where
	// no file size bounds it. It applies both as stored and as decoded.
	maxStreamBytes = 4 << 30

	// maxDeflateRatio is the most that DEFLATE can expand: a match of 258
	// bytes costs at least two bits (RFC 1951).
	maxDeflateRatio = 258 * 8 / 2

	// A pipe must deliver one part in pipeDeposit of the promised data before
	// memory is taken for all of it.
	pipeDeposit = 32

	gzipMagic  = "\x1f\x8b"
	sniffBytes = 512
)

// A source is the content of a file, decompressed if need be.
type source struct {
	r       io.Reader
	offset  int64             // bytes of content read so far
	start   []byte            // the first sniffBytes of content, or all of it
	file    *io.SectionReader // the file as stored; nil for a pipe
	gzipped bool
}

func newSource(r io.Reader) (*source, error) {
	s := &source{r: r}
	s.file, _ = r.(*io.SectionReader)
	if err := s.sniff(); err != nil {
		return nil, explainGzip(err)
	}
	if !bytes.HasPrefix(s.start, []byte(gzipMagic)) {
		return s, nil
	}
	unzipped, err := gzip.NewReader(s.r)
	if err != nil {
		return nil, explainGzip(err)
	}
	s.r, s.gzipped = unzipped, true
	if err := s.sniff(); err != nil {
		return nil, explainGzip(err)
	}
	return s, nil
}

// sniff sets start without consuming anything.
func (s *source) sniff() error {
	buffered := bufio.NewReaderSize(s.r, chunkBytes)
	start, err := buffered.Peek(sniffBytes)
	if err != nil && err != io.EOF {
		return err
	}
	s.r, s.start = buffered, bytes.Clone(start)
	return nil
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.offset += int64(n)
	return n, explainGzip(err)
}

// limited returns s for content that has no header to promise its size.
func (s *source) limited() io.Reader {
	if s.file != nil && !s.gzipped {
		return s
	}
	return limitedSource{s}
}

type limitedSource struct{ *source }

func (s limitedSource) Read(p []byte) (int, error) {
	if s.offset > maxStreamBytes {
		return 0, fmt.Errorf("goes on after %d GiB, the limit through gzip or a pipe; give a plain file", maxStreamBytes>>30)
	}
	return s.source.Read(p)
}

// readHeader fills p with the next bytes of the header.
func (s *source) readHeader(p []byte) error {
	_, err := io.ReadFull(s, p)
	if endedEarly(err) {
		return fmt.Errorf("is truncated: it ends inside the header, after %d bytes", s.offset)
	}
	return err
}

// vouch checks, without taking memory for it, that the data which h promises
// is there. Its decoded form has decodedBytes. A pipe can only be checked in
// part, and a gzip trailer can be wrong, so reading may still end early.
func (s *source) vouch(h header, decodedBytes int64) error {
	if s.file != nil && !s.gzipped {
		return checkLength(h, s.file.Size()-s.offset)
	}
	if size := max(h.dataBytes(), decodedBytes); size > maxStreamBytes {
		return fmt.Errorf("the header promises %s, which takes %d bytes; the limit through gzip, .npz or a pipe is %d GiB, so give a plain file",
			h, size, maxStreamBytes>>30)
	}
	if s.file != nil {
		return s.vouchGzip(h)
	}
	want := h.dataBytes() / pipeDeposit
	deposit, err := io.ReadAll(io.LimitReader(s.r, want))
	if err != nil {
		return explainGzip(err)
	}
	if got := int64(len(deposit)); got < want {
		return checkLength(h, got)
	}
	s.r = io.MultiReader(bytes.NewReader(deposit), s.r)
	return nil
}

// vouchGzip believes the header if the file's last four bytes agree with it:
// they are the decompressed size, modulo 2³² (RFC 1952). They disagree in a
// truncated file, but also in a sound one of several members, as bgzip writes,
// so such a file is decompressed once just to be measured.
func (s *source) vouchGzip(h header) error {
	total := s.offset + h.dataBytes()
	var trailer [4]byte
	if _, err := s.file.ReadAt(trailer[:], s.file.Size()-4); err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(trailer[:]) == uint32(total) && total/maxDeflateRatio <= s.file.Size() {
		return nil
	}
	again, err := newSource(io.NewSectionReader(s.file, 0, s.file.Size()))
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, again, total+1); err != nil && err != io.EOF {
		return err
	}
	return checkLength(h, again.offset-s.offset)
}

// checkLength compares the bytes that follow the header with its promise. A
// surplus is an error too, since ignoring it would silently drop samples.
func checkLength(h header, have int64) error {
	switch want := h.dataBytes(); {
	case have < want:
		return fmt.Errorf("is truncated: the header promises %d bytes of data (%s), but only %d follow", want, h, have)
	case have > want:
		return fmt.Errorf("goes on after the %d bytes of data that the header promises (%s); expected one array in a file", want, h)
	}
	return nil
}

func endedEarly(err error) bool {
	return err == io.EOF || err == io.ErrUnexpectedEOF
}

// explainGzip rewords the errors of packages gzip and zip, and passes others on.
func explainGzip(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case err == io.ErrUnexpectedEOF:
		return errors.New("is truncated: the compressed data ends early; copy or download the file again")
	case corrupt || err == gzip.ErrChecksum || err == gzip.ErrHeader || err == zip.ErrChecksum || err == zip.ErrFormat:
		return fmt.Errorf("is damaged (%w); copy or download the file again", err)
	}
	return err
}
