package safetensors

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
)

// destination is the files that one call of Write makes. Their names are relative to folder.
type destination struct {
	folder        string // empty, or with a separator at its end
	isModelFolder bool
	index         string // empty for a single file
	shards        []shard
	companions    []archive.Companion
	// replaced names each file or index that may hold the model that this one replaces.
	replaced []string
}

type shard struct {
	name  string
	items []archive.Item
}

// IsModelFolder reports whether [Write] takes path for a folder or an index,
// which are the outputs that have companions.
func IsModelFolder(path string) bool {
	return container.IsFolder(path) || container.HasSuffix(path, indexSuffix)
}

func destinationOf(path string, c archive.Contents) destination {
	d := destination{isModelFolder: IsModelFolder(path)}
	if d.isModelFolder {
		d.companions = c.Companions
	}
	var name string
	if container.IsFolder(path) {
		d.folder = withSeparator(path)
		models, _ := listModels(path) // a folder that is missing or cannot be listed has no model to find
		stem := stemAmong(models, c.Stem)
		name = stem + extension
		d.replaced = append(withStem(models, stem), name, name+indexSuffix)
		if slices.ContainsFunc(c.Items, func(item archive.Item) bool { return item.Shard != "" }) {
			name += indexSuffix
		}
	} else {
		d.folder, name = filepath.Split(path)
		d.replaced = []string{name}
	}
	if container.HasSuffix(name, indexSuffix) {
		d.index, d.shards = name, splitShards(Stem(name), c.Items)
	} else {
		d.shards = []shard{{name, c.Items}}
	}
	return d
}

// splitShards names the shards after their index. So a new index, beside the
// one that the items came from, never replaces that one's shards.
func splitShards(stem string, items []archive.Item) []shard {
	var shards []shard
	positions := map[string]int{}
	namesFit := true
	for _, item := range items {
		i, found := positions[item.Shard]
		if !found {
			i, shards = len(shards), append(shards, shard{name: item.Shard})
			positions[item.Shard] = i
			own, ok := shardStem(item.Shard)
			namesFit = namesFit && ok && own == stem
		}
		shards[i].items = append(shards[i].items, item)
	}
	if !namesFit {
		for i := range shards {
			shards[i].name = fmt.Sprintf("%s-%05d-of-%05d%s", stem, i+1, len(shards), extension)
		}
	}
	return shards
}

// weightNames lists the shards and then the index, or the single file.
func (d destination) weightNames() []string {
	var names []string
	for _, s := range d.shards {
		names = append(names, s.name)
	}
	if d.index != "" {
		names = append(names, d.index)
	}
	return names
}

// outputs plans every change, so that bad contents are refused before any file
// is written. The file that the model opens as comes last.
func (d destination) outputs(c archive.Contents) ([]container.Output, error) {
	weights, err := d.weightOutputs(c.Metadata)
	if err != nil || !d.isModelFolder {
		return weights, err
	}
	outputs, err := d.companionOutputs()
	if err != nil {
		return nil, err
	}
	stale, err := d.staleFiles(c.KeepExisting)
	if err != nil {
		return nil, err
	}
	last := len(weights) - 1
	outputs = append(outputs, weights[:last]...)
	for _, name := range stale {
		outputs = append(outputs, container.Output{Path: d.folder + name})
	}
	return append(outputs, weights[last]), nil
}

func (d destination) weightOutputs(metadata map[string]string) ([]container.Output, error) {
	var outputs []container.Output
	headers, err := spreadMetadata(metadata, d.shards)
	if err != nil {
		return nil, err
	}
	for i, s := range d.shards {
		file, err := layOut(archive.Contents{Items: s.items, Metadata: headers[i]})
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, container.Output{Path: d.folder + s.name, Write: file.write, MakeFolder: d.isModelFolder})
	}
	if d.index == "" {
		return outputs, nil
	}
	index, err := newIndex(d.shards, metadata)
	return append(outputs, container.Output{Path: d.folder + d.index, Write: index.write, MakeFolder: true}), err
}

func (d destination) companionOutputs() ([]container.Output, error) {
	taken := setOf(d.weightNames(), d.replaced)
	var outputs []container.Output
	for _, companion := range d.companions {
		name := localName(companion)
		if _, err := filepath.Localize(path.Clean(companion.Name)); err != nil || name == "." {
			return nil, fmt.Errorf("%w: the companion %q is not a file within the model's folder", archive.ErrUnsupported, companion.Name)
		}
		if taken[name] {
			return nil, fmt.Errorf("%w: the companion %q has the name of another file of the model", archive.ErrUnsupported, companion.Name)
		}
		taken[name] = true
		if err := d.checkInside(name); err != nil {
			return nil, fmt.Errorf("companion %q: %w", companion.Name, err)
		}
		outputs = append(outputs, container.Output{Path: d.folder + name, Write: companion.Write, MakeFolder: true})
	}
	return outputs, nil
}

// checkInside refuses a name whose subfolder is a link that leads out of the
// folder. The file itself may be a link, which is replaced and not followed.
func (d destination) checkInside(name string) error {
	if _, err := safepath.Within(d.folder, filepath.Dir(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func localName(companion archive.Companion) string {
	return filepath.FromSlash(path.Clean(companion.Name))
}

// checkStem refuses a stem whose files would lie elsewhere, or that Find would pass over.
func checkStem(stem string) error {
	name := stem + extension
	_, isShard := shardStem(name)
	if stem != "" && (container.CheckLocal(name) != nil || filepath.Base(name) != name || strings.HasPrefix(name, ".") || isShard) {
		return fmt.Errorf("%w: %q cannot be the stem of a model's name", archive.ErrUnsupported, stem)
	}
	return nil
}

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		set[name] = true
	}
	return set
}
