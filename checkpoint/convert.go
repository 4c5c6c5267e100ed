package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
)

// Convert writes the model at in to out, whose extension picks the format. It
// streams, so the model may be larger than memory. The output appears whole or
// not at all, and is on the disk when Convert returns.
//
// If in is a model's folder and out is a folder, or a name that ends in a
// separator, the result is a model folder too: the other files are copied, and
// config.json describes the new weights. If Transformers would not load those,
// Convert fails with [ErrNoLoader] before it starts.
func Convert(ctx context.Context, in, out string, opts ...Option) (*Report, error) {
	o := collect(opts)
	if err := o.check(); err != nil {
		return nil, err
	}
	m, err := open(in, o)
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }() // it was only read
	return convert(ctx, m, out, o)
}

func convert(ctx context.Context, m *Model, out string, o options) (*Report, error) {
	states := m.home.states(m.file.Entries())

	d := m.home.destinationOf(out)
	if o.maxShardSize > 0 && d.form == oneFile {
		return nil, fmt.Errorf("%w: shards need a folder or an index to go to, not %s", ErrOption, out)
	}
	p, err := newPlan(m, &o, d.takesFolder && !o.weightsOnly)
	if err != nil {
		return nil, err
	}
	j := &job{model: m, options: &o, pipeline: newPipeline(ctx), joined: map[string]bool{}}
	defer j.pipeline.Drain()
	contents, err := p.contents(j, d)
	if err != nil {
		return nil, err
	}
	if err := checkOutputs(d.path, contents); err != nil {
		return nil, err
	}
	checkAfter(contents.Items, states.check)
	if !p.forLoader && p.report.Quantized > 0 {
		o.warn("The output has no config.json that names its layout, so Transformers will not load it. For that, convert a model's folder to a folder.")
	}
	if p.forLoader && p.renames != nil && len(p.keptQuantized()) > 0 {
		o.warn("The quantization_config in config.json still names modules by their old names.")
	}
	if err := formats.Write(ctx, d.path, contents); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("%w; nothing was written", context.Cause(ctx))
		} else if errors.Is(err, archive.ErrUnsupported) && (caster{to: o.to}).needsScale() {
			err = fmt.Errorf("%w; the layouts with scales are %v", err, Layouts())
		}
		return nil, err
	}
	if p.report.Changes = j.changes; len(j.joined) > 1 {
		p.report.JoinedShards = len(j.joined)
	}
	if err := p.report.complete(d.path, m.file, contents); err != nil {
		return nil, fmt.Errorf("wrote %s, but cannot read it back: %w", out, err)
	}
	return p.report, nil
}

// contents lists all that is to be written.
func (p *plan) contents(j *job, d destination) (c archive.Contents, err error) {
	c = archive.Contents{KeepExisting: !p.overwrite, Sync: true}
	if c.Metadata, err = p.metadata(); err != nil {
		return c, err
	}
	if p.forLoader {
		c.Stem = safetensors.Stem(p.model.home.file)
		c.Companions, err = p.companions(d)
	} else {
		err = p.checkConfigAt(d)
	}
	if err != nil {
		return c, err
	}
	shards := sharder{limit: p.maxShardSize}
	for _, s := range p.steps {
		items := j.items(s)
		shard := shards.place(s.weight, items)
		for i := range items {
			items[i].Shard = shard
		}
		c.Items = append(c.Items, items...)
	}
	for i := range c.Items {
		switch item := &c.Items[i]; {
		case d.form == oneFile && item.Shard != "":
			j.joined[item.Shard], item.Shard = true, ""
		case d.form == shardedFiles:
			item.Shard = cmp.Or(item.Shard, "1")
		case p.maxShardSize > 0 && shards.count == 1:
			item.Shard = ""
		}
	}
	return c, nil
}

// metadata returns the input's, with markers that describe the output.
func (p *plan) metadata() (metadata map[string]string, err error) {
	metadata, kept := p.model.file.Metadata(), p.keptQuantized()
	if p.changesLayouts() || p.renames != nil {
		if metadata, err = updatedMetadata(p.model.file, kept); err != nil {
			return nil, err
		}
	}
	// Weights that leave their config.json behind take along what it says of their values.
	declared := p.model.home.declared
	isNeeded := declared.obstacle != "" || len(declared.schemes) > 0 && declared.method != "modelopt"
	if p.forLoader || !isNeeded || len(kept) == 0 || p.report.Quantized > 0 && declared.obstacle == "" {
		return metadata, nil
	}
	text, err := declared.source.text()
	withConfig := map[string]string{configKey: string(text)}
	maps.Copy(withConfig, metadata)
	return withConfig, err
}

// A sharder fills one shard after another. With no limit, it keeps the input's shards.
type sharder struct {
	limit, used int64
	count       int
}

// place returns the shard for a weight's items. They stay together, as some loaders need.
func (s *sharder) place(w *Weight, items []archive.Item) string {
	if s.limit == 0 {
		return w.Parts[0].Shard
	}
	var size int64
	for _, item := range items {
		size += (elementCount(item.Shape)*int64(item.DType.BitSize()) + 7) / 8
	}
	if s.count == 0 || s.used+size > s.limit && s.used > 0 {
		s.count, s.used = s.count+1, 0
	}
	s.used += size
	return strconv.Itoa(s.count) // the format names the files
}

// checkOutputs refuses a bad name or an existing file before any warning is given.
func checkOutputs(out string, c archive.Contents) error {
	paths, err := formats.Outputs(out, c)
	if err != nil || !c.KeepExisting {
		return err
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s: %w", path, fs.ErrExist)
		}
	}
	return nil
}

// checkAfter makes the last of the items to be produced run a check, before any output appears.
func checkAfter(items []archive.Item, check func() error) {
	var produced atomic.Int64
	for i, item := range items {
		items[i].Produce = func(write writeFunc) error {
			if err := item.Produce(write); err != nil || produced.Add(1) < int64(len(items)) {
				return err
			}
			return check()
		}
	}
}
