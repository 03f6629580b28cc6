package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unsafe"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/memory"
)

// A message is a line of JSON, and then raw little-endian numbers. Every version
// of the protocol keeps the subjects, and the fields protocol, run, call and
// first, so that it can refuse another by name.
const protocol = "nograd/3"

const (
	streamName   = "NOGRAD"
	consumerName = "workers"
	taskPrefix   = "nograd.task."   // then the run and the call
	resultPrefix = "nograd.result." // then the run
	cancelPrefix = "nograd.cancel." // then the run and the call
	rollCall     = "nograd.roll"    // which any one worker answers

	// A worker that is silent about a task for ackWait loses it. One at work speaks every heartbeat.
	ackWait   = 4 * time.Second
	heartbeat = time.Second

	// pieceBytes bounds the body of a task, and of each piece of a result. A worker can say nothing about a task
	// while such a message is on its way, so one must cross the slowest link, 256 KiB in 10 s, well within ackWait.
	pieceBytes = 32 << 10

	// A task that has failed, or outlived its worker, this often ends its call.
	maxAttempts = 5

	maxTaskMembers = 1 << 15
	maxObjectBytes = min(1<<36, math.MaxInt)
)

// An object lies in the run's bucket. A name may be reused; the hash says which content is meant.
type object struct {
	Name string `json:"name"`
	Hash string `json:"hash"` // SHA-256
	Size int64  `json:"size"`
}

// describe names an object by its hash if it has no other name.
func describe(name string, data []byte) object {
	sum := sha256.Sum256(data)
	o := object{name, hex.EncodeToString(sum[:]), int64(len(data))}
	if name == "" {
		o.Name = o.Hash
	}
	return o
}

// isWord and isHash say what is safe in a subject, and in a file's name.
func isWord(s string) bool {
	return len(s) >= 1 && len(s) <= 64 && strings.Trim(s, "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz") == ""
}

func isHash(s string) bool {
	return len(s) == 2*sha256.Size && strings.Trim(s, "0123456789abcdef") == ""
}

func (o object) valid() bool {
	return isWord(o.Name) && isHash(o.Hash) && o.Size >= 0 && o.Size <= maxObjectBytes
}

// address says whose a task or a result is.
type address struct {
	Protocol string `json:"protocol"`
	Run      string `json:"run"`
	Call     uint64 `json:"call"`
	First    int    `json:"first"` // the first member
}

func (a address) subject(prefix string) string { return fmt.Sprintf("%s%s.%d", prefix, a.Run, a.Call) }

// A task is a range of members on a batch. Rows, if it has any, follow it, or are an object if they are too large.
type task struct {
	address
	Count    int      `json:"count"`
	Problem  object   `json:"problem"`
	Seed     uint64   `json:"seed"`
	Batch    int      `json:"batch"`            // samples, or zero for all
	Shared   *object  `json:"shared,omitempty"` // the batch as int64, then the Gaussian's vectors
	Metrics  bool     `json:"metrics,omitzero"` // the result has those after each loss
	Gaussian *normal  `json:"gaussian,omitempty"`
	Rows     *object  `json:"rows,omitempty"`
	Probe    *probing `json:"probe,omitempty"` // which makes the task a part of an estimate, and First its number
}

// normal is an [eval.Gaussian] but for its vectors.
type normal struct {
	Seed     uint64 `json:"seed"`
	First    int    `json:"first"`
	Mirrored bool   `json:"mirrored"`
	Bounded  bool   `json:"bounded"`

	// Of an [eval.LowRank].
	Rank     int           `json:"rank,omitzero"`
	Matrices []eval.Matrix `json:"matrices,omitempty"`
}

// A result is followed by its losses, or by an estimate, unless it has an error. A long one comes in pieces of whole words of 8 bytes, but for the last.
type result struct {
	address
	Worker string `json:"worker"`
	Offset int    `json:"offset,omitzero"` // of the piece, in bytes
	Error  string `json:"error,omitempty"`
}

func encode(head any, body []byte) []byte {
	line, err := json.Marshal(head)
	if err != nil {
		panic(err) // The heads hold only strings and integers.
	}
	return append(append(line, '\n'), body...)
}

var errMalformed = errors.New("a malformed message")

// decode fills a, if it can, even when it refuses the rest.
func decode(message []byte, a *address, head any) (body []byte, err error) {
	line, body, _ := bytes.Cut(message, []byte("\n"))
	if json.Unmarshal(line, a) != nil || !isWord(a.Run) {
		*a = address{}
		return nil, errMalformed
	}
	if a.Protocol != protocol {
		return nil, fmt.Errorf("protocol %.40q is not %q; use one version of nograd on all machines", a.Protocol, protocol)
	}
	if json.Unmarshal(line, head) != nil {
		return nil, errMalformed
	}
	return body, nil
}

func decodeTask(message []byte) (t task, rows []byte, err error) {
	if rows, err = decode(message, &t.address, &t); err != nil {
		return t, nil, err
	}
	const most = 1<<31 - 1 - maxTaskMembers
	valid := t.Count >= 1 && t.Count <= maxTaskMembers && t.First >= 0 && t.First <= most && t.Batch >= 0 && t.Batch <= most &&
		t.Problem.valid() && (t.Shared == nil || t.Shared.valid()) && (t.Rows == nil || t.Rows.valid()) &&
		(t.Gaussian == nil || t.Gaussian.First >= 0 && t.Gaussian.First <= most-t.First)
	if !valid {
		return t, nil, errMalformed
	}
	return t, rows, nil
}

// A reply is a result as its call sees it.
type reply struct {
	result
	body []byte
	err  error
}

func decodeReply(message []byte) (r reply) {
	if r.body, r.err = decode(message, &r.address, &r.result); r.err != nil {
		r.err = fmt.Errorf("a worker's result: %w", r.err)
	} else if r.Error != "" {
		r.err = fmt.Errorf("worker %.80q: %.500s", r.Worker, strings.Join(strings.FieldsFunc(r.Error, unicode.IsControl), " "))
	}
	return r
}

// packShared returns what all tasks of a call have in common. g may be nil.
func packShared(batch []int, g *eval.Gaussian) (shared []byte) {
	for _, i := range batch {
		shared = binary.LittleEndian.AppendUint64(shared, uint64(i))
	}
	if g != nil {
		for _, vector := range [][]float32{g.Mean, g.Sigma, g.Lower, g.Upper} {
			shared = append(shared, memory.Bytes(vector)...)
		}
	}
	return shared
}

// unpack returns the task's work for vectors of that length. The evaluator checks the batch's samples.
func (t task) unpack(dim int, shared, rows []byte) (eval.Population, eval.Batch, error) {
	batch, vectors, members := eval.Batch{Seed: t.Seed}, 0, t.Count
	if t.Gaussian != nil {
		if vectors, members = 2, 0; t.Gaussian.Bounded {
			vectors = 4
		}
	}
	if int64(len(shared)) != 8*int64(t.Batch)+4*int64(vectors)*int64(dim) || int64(len(rows)) != 4*int64(members)*int64(dim) {
		return nil, batch, fmt.Errorf("%w: its vectors do not suit a model of %d parameters", errMalformed, dim)
	}
	if batch.Samples = t.samples(shared); t.Gaussian == nil {
		return eval.NewRows(t.Count, dim, floats(rows)), batch, nil
	}
	x := floats(shared[8*t.Batch:])
	g := &eval.Gaussian{
		Mean: x[:dim], Sigma: x[dim : 2*dim], Size: t.Count, First: t.Gaussian.First + t.First, Seed: t.Gaussian.Seed, Mirrored: t.Gaussian.Mirrored,
	}
	if t.Gaussian.Bounded {
		g.Lower, g.Upper = x[2*dim:3*dim], x[3*dim:]
	}
	if t.Gaussian.Rank == 0 {
		return g, batch, nil
	}
	l := &eval.LowRank{Gaussian: *g, Matrices: t.Gaussian.Matrices, Rank: t.Gaussian.Rank}
	return l, batch, l.Check(dim)
}

// samples returns nil for all.
func (t task) samples(shared []byte) (samples []int) {
	for i := range t.Batch {
		samples = append(samples, int(binary.LittleEndian.Uint64(shared[8*i:])))
	}
	return samples
}

// floats returns the values in data, which it copies only if they are not aligned.
func floats(data []byte) []float32 {
	if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%4 != 0 {
		x := make([]float32, len(data)/4)
		copy(memory.Bytes(x), data)
		return x
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4)
}
