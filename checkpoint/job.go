package checkpoint

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

type writeFunc = func(*tensor.Tensor, ...dtype.Option) error

// lookAheadBytes is the largest weight that is opened before its turn. A large
// one gains little by that, and may have to be decoded into memory.
const lookAheadBytes = 32 << 20

// A job carries out a plan. The format calls its items' Produce functions one at a time.
type job struct {
	model    *Model
	options  *options
	pipeline *pipeline
	last     *task
	// done and total count bytes of input.
	done, total int64
	// heldScales counts the bytes of scales that wait for their turn to be written.
	heldScales int64
	changes    []Change
	// joined holds the shards that become one file.
	joined map[string]bool
}

// items returns what to write for a step. Their Produce functions do the work.
func (j *job) items(s *step) (items []archive.Item) {
	switch s.action {
	case casting:
		return []archive.Item{j.castItem(s)}
	case quantizing:
		return s.quantizer.items(j)
	}
	for i, part := range s.weight.Parts {
		if !s.dropped[part.Name] {
			items = append(items, j.copyItem(part, s.partName(i)))
		}
	}
	return items
}

// schedule notes that a weight's task follows the last one, and counts its bytes.
func (j *job) schedule(t *task, w *Weight) {
	if j.last != nil && w.size() <= lookAheadBytes {
		j.last.Next = t
	}
	j.last = t
	j.total += w.size()
}

// advance reports that piece i of count, of an input of some size, is done.
func (j *job) advance(size int64, i, count int) {
	j.done += size / int64(count)
	if i == count-1 {
		j.done += size % int64(count)
	}
	j.options.progress(j.done, j.total)
}

func (j *job) copyItem(e archive.Entry, name string) archive.Item {
	j.total += e.Size
	return archive.Item{Name: name, DType: e.DType, Shape: e.Shape, Produce: func(write writeFunc) error {
		t, err := j.model.file.Tensor(e.Name)
		p := cut(e.Shape, 1)
		for i := 0; err == nil && i < p.Count(); i++ {
			if err = j.pipeline.ctx.Err(); err == nil {
				err = write(p.of(t, i))
				j.advance(e.Size, i, p.Count())
			}
		}
		return err
	}}
}

func (j *job) castItem(s *step) archive.Item {
	w, c := s.weight, caster{s.to, j.options.cast}
	p := cut(w.Shape, usualRowStep)
	input := lazy[*source]{compute: func() (*source, error) { return j.model.source(w, false) }}
	t := &task{Count: p.Count(), Fill: func(i int, out *slot, temporary *arena) error {
		source, err := input.get()
		if err != nil {
			return err
		}
		values, err := source.piece(p, i, temporary)
		if err != nil {
			return err
		}
		if out.piece, err = out.arena.tensor(c.to, values.Shape()...); err != nil {
			return err
		}
		out.tally, err = c.cast(out.piece, values, p.First(i))
		return err
	}}
	j.schedule(t, w)
	return archive.Item{Name: s.name, DType: s.to, Shape: w.Shape, Produce: func(write writeFunc) error {
		defer input.forget()
		lost, err := j.pipeline.run(t, func(out *slot) error {
			defer j.advance(w.size(), out.index, t.Count)
			return write(out.piece)
		})
		if err == nil && !j.options.lossy {
			err = c.checkLoss(lost)
		}
		j.changes = append(j.changes, Change{s.name, w.Kind(), s.to.String(), lost.Loss})
		return err
	}}
}
