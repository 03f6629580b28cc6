package folder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// unsealed matches the members of a summary that its checksum leaves out: itself, and optional figures that are null.
var unsealed = regexp.MustCompile(`,"checksum":"[^"]*"|,"(test_\w+|return|start_loss|constant_\w+|prediction_\w+)":null`)

// seal returns the checksum that ties a summary's text to its run and, for a search, to the best vector.
// It is empty if the run has no id.
func (d Dir) seal(h Header, summary []byte) (string, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, summary); err != nil || h.ID == "" {
		return "", err
	}
	text := unsealed.ReplaceAll(compact.Bytes(), nil)
	if h.Kind == Searching {
		best, err := d.bestBytes(h)
		if err != nil {
			return "", err
		}
		text = fmt.Appendf(nil, "[%s,%q]", text, source.Hash(best))
	}
	return source.Hash([]byte(h.ID), text), nil
}

func (d Dir) bestBytes(h Header) ([]byte, error) {
	if h.Float64 {
		best, _, err := array.ReadFloat64(d.File(BestFile))
		return memory.Bytes(best), err
	}
	best, err := array.Read(d.File(BestFile))
	return array.Memory(best), err
}

// SaveSummary writes a summary, which must be a struct, with its checksum. The run's results must have been saved.
func (s *Store) SaveSummary(h Header, summary any) error {
	text, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	checksum, err := s.seal(h, text)
	if err != nil {
		return err
	}
	if checksum != "" {
		text = fmt.Appendf(text[:len(text)-1], `,"checksum":%q}`, checksum)
	}
	return s.SaveJSON(SummaryFile, json.RawMessage(text))
}

// Sealed reports whether the summary and a search's best vector are as the run wrote them, so far as the checksum tells.
func (d Dir) Sealed(h Header) bool {
	var stated struct{ Checksum string }
	text, err := os.ReadFile(d.File(SummaryFile))
	if err != nil || json.Unmarshal(text, &stated) != nil {
		return false
	}
	checksum, err := d.seal(h, text)
	return err == nil && checksum == stated.Checksum
}
