package tensor_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// entries returns the part of x from start to stop on an axis, by an index loop.
func (x *laidOut) entries(axis, start, stop int) *laidOut {
	part, inner := &laidOut{Tensor: must(x.Narrow(axis, start, stop-start)), store: x.store}, volumeOf(x.Shape()[axis+1:])
	for i, place := range x.places {
		if entry := i / inner % x.Dim(axis); entry >= start && entry < stop {
			part.places = append(part.places, place)
		}
	}
	return part
}

// An append must write its own slot and no other bit, so earlier steps stay as they were.
func TestKVCacheMatchesALoop(t *testing.T) {
	eachTrial(t, func(t *testing.T, r trial) {
		shape := r.shape(1)
		storage, axis, length := r.tensor(r.dtype(), shape), r.IntN(len(shape)), 0
		cache := must(tensor.NewKVCache(storage.Tensor, axis-r.IntN(2)*len(shape)))
		for range 4 {
			if keep := r.IntN(length + 2); r.IntN(3) == 0 {
				if err := cache.Truncate(keep); errors.Is(err, tensor.ErrIndex) != (keep > length) {
					t.Fatalf("keeping %d of %d: %v", keep, length, err)
				}
				length = min(length, keep)
			}
			own := slices.Clone(shape)
			own[axis] = r.IntN(shape[axis]/2 + 2)
			length += appendStep(t, r, cache, storage, r.tensor(r.sourceFor(storage.DType()), own), axis)

			got, want := must(cache.View()), storage.entries(axis, 0, length)
			if cache.Len() != length || cache.Cap() != shape[axis] || !slices.Equal(got.Shape(), want.Shape()) ||
				!bytes.Equal(must(must(got.Clone()).Bytes()), must(must(want.Clone()).Bytes())) {
				t.Fatalf("%d entries on axis %d of %v: Len %d, Cap %d, view %v", length, axis, shape, cache.Len(), cache.Cap(), got)
			}
		}
	})
}

// appendStep returns how many entries the cache should have gained.
func appendStep(t *testing.T, r trial, cache *tensor.KVCache, storage, step *laidOut, axis int) (gained int) {
	t.Helper()
	start, stop := cache.Len(), cache.Len()+step.Dim(axis)
	if stop > storage.Dim(axis) {
		before := slices.Clone(storage.store)
		if err := cache.Append(step.Tensor); !errors.Is(err, tensor.ErrCacheFull) || !bytes.Equal(storage.store, before) {
			t.Fatalf("%d entries in %v: error %v, or the storage changed", stop, storage.Shape(), err)
		}
		return 0
	}
	origins := make([]origin, step.Len())
	for i := range origins {
		origins[i] = origin{step, i}
	}
	r.check(t, storage.entries(axis, start, stop), origins, func(opts ...dtype.Option) error {
		err := cache.Append(step.Tensor, opts...)
		if err == nil {
			gained = stop - start
		}
		return err
	})
	return gained
}
