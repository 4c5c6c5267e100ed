package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// sensitiveWords mark the matrices that published checkpoints leave unquantised.
var sensitiveWords = []string{"norm", "bias", "scale", "emb", "wte", "wpe", "shared.weight", "lm_head", "router", ".gate.weight", "expert_gate"}

// isWeightMatrix chooses what is quantised when --only does not.
func isWeightMatrix(e archive.Entry) bool {
	name := strings.ToLower(e.Name)
	has := func(word string) bool { return strings.Contains(name, word) }
	isStack := len(e.Shape) == 3 && (has("expert") || has("mlp"))
	return (len(e.Shape) == 2 || isStack) && !slices.ContainsFunc(sensitiveWords, has)
}

// A quantiseStep stores an entry as the parts of a packing, and measures what that loses.
type quantiseStep struct {
	entry   archive.Entry
	packing *packing
	parts   []archive.Entry
}

func (s quantiseStep) inputs() []archive.Entry { return []archive.Entry{s.entry} }

// items quantises anew for each part: a format may ask for them in any order,
// and to keep scales until their turn could hold those of a whole model.
func (s quantiseStep) items(j *job) (items []archive.Item) {
	peak := sync.OnceValues(func() (float64, error) { return s.peak(j.file) })
	for i, part := range s.parts {
		items = append(items, archive.Item{Name: part.Name, DType: part.DType, Shape: part.Shape, Shard: part.Shard, Produce: func(write writeFunc) error {
			amax, err := peak()
			if err != nil {
				return err
			}
			return s.produce(j, i, amax, write)
		}})
	}
	return items
}

// peak returns the largest magnitude, and refuses the values that would wipe a block.
func (s quantiseStep) peak(file archive.File) (float64, error) {
	t, err := file.Tensor(s.entry.Name)
	if err != nil {
		return 0, err
	}
	stats, err := tensor.Stats(t)
	if err == nil && stats.NaNs+stats.Infs > 0 {
		err = fmt.Errorf("%q has %d NaN and %d Inf, each of which would turn its whole block into NaN; use --skip to keep the tensor as it is",
			s.entry.Name, stats.NaNs, stats.Infs)
	}
	return max(-stats.Min, stats.Max), err
}

func (s quantiseStep) produce(j *job, part int, amax float64, write writeFunc) error {
	t, err := j.file.Tensor(s.entry.Name)
	if err == nil && s.packing.transposes(s.entry) {
		t, err = t.Transpose(1, 2)
	}
	if err != nil {
		return err
	}
	step := 1
	if s.packing.scheme == quant.FP8Block {
		step = 128
	}
	b := newBands(t.Shape(), step)
	n := b.count()
	if len(s.parts[part].Shape) == 0 {
		n = 1 // every band has the tensor's scale
	}
	if part == 0 {
		write = j.counted(write, int64(8/s.packing.scheme.Element.BitSize()*s.entry.DType.BitSize()))
	} else {
		write = j.counted(write, 0)
	}
	loss, err := j.stream(n, write, func(i int, room *slot) error {
		band, err := b.of(t, i)
		if err != nil {
			return err
		}
		return s.fill(room, band, part, amax)
	})
	if part == 0 {
		j.changes = append(j.changes, change{s.entry.Name, s.entry.DType, s.packing, loss})
	}
	return err
}

// fill puts one part of a band in the slot, and with the elements, their loss.
func (s quantiseStep) fill(room *slot, band *tensor.Tensor, part int, amax float64) (err error) {
	if band, err = band.Contiguous(); err != nil {
		return err
	}
	rows, padded := band.Dim(0), band
	if s.packing.hasTensorScale() {
		// One more row, of the tensor's peak, gives a band the scales that it has in the whole.
		if padded, err = tensor.Pad(band, []int{0, 0}, []int{1, 0}, amax); err != nil {
			return err
		}
	}
	q, err := quant.Quantize(padded, s.packing.scheme)
	if err != nil {
		return err
	}
	piece := []*tensor.Tensor{q.Elements, q.Scales, q.TensorScale}[part]
	if padded != band && piece.Rank() > 0 {
		if piece, err = piece.Narrow(0, 0, rows); err != nil {
			return err
		}
	}
	room.loss = tensor.Loss{}
	if room.piece, err = piece.Bitcast(s.parts[part].DType); err != nil || part > 0 {
		return err
	}
	back, err := q.DequantizeRows(dtype.F32, 0, rows)
	if err != nil {
		return err
	}
	if room.loss, err = tensor.Compare(band, back); err == nil && room.loss.Overflowed > 0 {
		return fmt.Errorf("magnitudes up to %g are too large for %v; use --skip to keep the tensor as it is", amax, s.packing)
	}
	return err
}
