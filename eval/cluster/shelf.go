package cluster

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/atomicfile"
)

// shelved is how many problems, and how many calls' shared vectors, a worker keeps.
const shelved = 4

// shelf is what a worker has fetched.
type shelf struct {
	session
	WorkerOptions
	known      string // the hash of Known
	evaluators recent[*stock]
	vectors    recent[[]byte]
}

// A stock is a problem that is ready for tasks.
type stock struct {
	eval.Evaluator
	problem *eval.Problem

	// For the latest task with a Probe.
	estimator eval.Estimator
	passes    int
	mask      []byte
}

// recent keeps the values that were used last, by hash, the latest at the end.
type recent[T any] struct {
	hashes []string
	values []T
}

// get makes a value that it does not have, after dropping the oldest if it is full.
func (r *recent[T]) get(hash string, create func() (T, error), drop func(T)) (value T, err error) {
	i := slices.Index(r.hashes, hash)
	found := i >= 0
	if found || len(r.values) == shelved {
		i = max(i, 0)
		if value = r.values[i]; !found {
			drop(value)
		}
		r.hashes, r.values = slices.Delete(r.hashes, i, i+1), slices.Delete(r.values, i, i+1)
	}
	if !found {
		if value, err = create(); err != nil {
			return value, err
		}
	}
	r.hashes, r.values = append(r.hashes, hash), append(r.values, value)
	return value, nil
}

func (s *shelf) setUp() error {
	if s.NewEvaluator == nil {
		s.NewEvaluator = func(p *eval.Problem) (eval.Evaluator, error) { return eval.NewPool(p, 0) }
	}
	if s.Known == nil {
		return nil
	}
	blobs, err := packProblem(s.Known)
	if err == nil {
		s.known = blobs[0].Hash
	}
	return err
}

func (s *shelf) drop(e *stock) {
	if err := e.Close(); err != nil {
		s.Log("closing an evaluator: %v", err)
	}
}

func (s *shelf) clear() {
	for _, e := range s.evaluators.values {
		s.drop(e)
	}
}

func (s *shelf) evaluator(ctx context.Context, t task) (*stock, error) {
	return s.evaluators.get(t.Problem.Hash, func() (_ *stock, err error) {
		problem := s.Known
		if t.Problem.Hash != s.known {
			if problem, err = unpackProblem(t.Problem, func(o object) ([]byte, error) { return s.cached(ctx, t.Run, o) }); err != nil {
				return nil, err
			}
		}
		s.Log("taking up problem %.12s: %d parameters, %d samples", t.Problem.Hash, problem.Model().Len(), problem.Data().Len())
		evaluator, err := s.NewEvaluator(problem)
		return &stock{Evaluator: evaluator, problem: problem}, err
	}, s.drop)
}

func (s *shelf) shared(ctx context.Context, t task) ([]byte, error) {
	return s.vectors.get(t.Shared.Hash, func() ([]byte, error) { return s.download(ctx, t.Run, *t.Shared) }, func([]byte) {})
}

// cached is download through the cache folder. A file there is trusted only if it has its hash.
func (s *shelf) cached(ctx context.Context, run string, o object) ([]byte, error) {
	if s.CacheDir == "" {
		return s.download(ctx, run, o)
	}
	path := filepath.Join(s.CacheDir, o.Hash)
	if data, err := os.ReadFile(path); err == nil && describe(o.Name, data) == o {
		return data, nil
	}
	data, err := s.download(ctx, run, o)
	if err != nil {
		return nil, err
	}
	if err = os.MkdirAll(s.CacheDir, 0o700); err == nil {
		err = atomicfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		})
	}
	if err != nil {
		s.Log("going on without the cache: %v", err)
	}
	return data, nil
}
