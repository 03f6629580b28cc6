package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A run's objects lie in a key-value bucket, in numbered parts that are moved
// one at a time. So a transfer of any size keeps to the link's pace and can be
// cancelled, and unlike one from the object store, makes no consumer on the server.
const (
	partBytes   = 256 << 10
	partTimeout = 30 * time.Second   // for a worker, whose link may take 10 s for a part alone
	putTimeout  = 2 * requestTimeout // for a run, whose server never answers if it cannot store

	// bucketLife is how long the objects of a run that was killed stay. A live run puts back any that it misses.
	bucketLife = 24 * time.Hour
)

// errGone means that a task is no longer wanted as it is: it has been withdrawn,
// or one of its objects has been replaced or removed, or has been lost by the server.
var errGone = errors.New("the task is out of date")

func bucketName(run string) string { return "nograd-" + run }

func (o object) key(part int64) string { return fmt.Sprint(o.Name, ".", part) }

func (o object) lastPart(size int64) int64 { return max(0, o.Size-1) / size }

func (s session) partSize() int64 { return max(1, min(partBytes, s.conn.MaxPayload()/2)) }

// pieceSize is a multiple of 8, so that no loss is split.
func (s session) pieceSize() int { return max(8, int(min(pieceBytes, s.partSize()))&^7) }

// upload stores the parts in order, so a bucket that has the last has them all.
func (s session) upload(ctx context.Context, bucket jetstream.KeyValue, b blob) error {
	size := s.partSize()
	for i := range b.lastPart(size) + 1 {
		ctx, cancel := context.WithTimeout(ctx, putTimeout)
		// A mapped file that has been cut short must fault in this copy, and not while the connection is locked.
		_, err := bucket.Put(ctx, b.key(i), bytes.Clone(b.data[i*size:min((i+1)*size, b.Size)]))
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// holds reports whether the bucket has an object that is named by its hash, and will keep it for long.
func (s session) holds(ctx context.Context, bucket jetstream.KeyValue, o object) bool {
	last, err := bucket.Get(ctx, o.key(o.lastPart(s.partSize())))
	return err == nil && time.Since(last.Created()) < bucketLife/2
}

func (s session) download(ctx context.Context, run string, o object) ([]byte, error) {
	bucket, err := s.js.KeyValue(ctx, bucketName(run))
	var data []byte
	if err == nil {
		data, err = assemble(o, func(part int64) ([]byte, error) {
			ctx, cancel := context.WithTimeout(ctx, partTimeout)
			defer cancel()
			entry, err := bucket.Get(ctx, o.key(part))
			if err != nil {
				return nil, err
			}
			return entry.Value(), nil
		})
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, errGone
	} else if err != nil {
		return nil, fmt.Errorf("fetching %d bytes from the server: %w", o.Size, err)
	}
	return data, nil
}

// assemble learns the size of parts from the first, and takes memory only once it has seen the last.
func assemble(o object, get func(part int64) ([]byte, error)) ([]byte, error) {
	data, err := get(0)
	if err != nil {
		return nil, err
	}
	if size := int64(len(data)); size > 0 {
		for i := o.lastPart(size); i > 0; i-- {
			part, err := get(i)
			if err != nil {
				return nil, err
			}
			if int64(len(part)) != min(size, o.Size-i*size) {
				return nil, errGone
			}
			data = append(data, make([]byte, o.Size-int64(len(data)))...)
			copy(data[i*size:], part)
		}
	}
	if describe(o.Name, data) != o {
		return nil, errGone
	}
	return data, nil
}
