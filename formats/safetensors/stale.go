package safetensors

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
)

// staleFiles names the files of the old model that the new one does not
// overwrite, with an index after its shards. Some may not exist.
func (d destination) staleFiles(keepExisting bool) ([]string, error) {
	settled := setOf(d.weightNames())
	for _, companion := range d.companions {
		settled[localName(companion)] = true
	}
	var oldShards []string
	for _, name := range d.replaced {
		if keepExisting || !container.HasSuffix(name, indexSuffix) {
			continue
		}
		names, err := shardsOf(d.folder + name)
		if err != nil {
			return nil, err
		}
		oldShards = append(oldShards, slices.DeleteFunc(names, func(name string) bool { return !d.ownsShard(name) })...)
	}
	var stale []string
	for _, name := range slices.Concat(oldShards, d.replaced) {
		if !settled[name] {
			stale, settled[name] = append(stale, name), true
		}
	}
	if keepExisting {
		return stale, nil // none is removed: any that exists stops the write
	}
	stale = slices.DeleteFunc(stale, func(name string) bool { return container.CheckAbsent(d.folder+name) == nil })
	if len(stale) == 0 {
		return nil, nil
	}
	shared, err := d.filesOfOtherIndexes()
	return slices.DeleteFunc(stale, func(name string) bool { return shared[d.realName(name)] }), err
}

// ownsShard reports whether a name from the old index is that of a safetensors
// file within the folder. An index may name anything, and only a shard may be removed.
func (d destination) ownsShard(name string) bool {
	if container.CheckLocal(name) != nil || d.checkInside(name) != nil {
		return false
	}
	head, err := container.Head(d.folder + name)
	if container.HasSuffix(name, extension) {
		return !errors.Is(err, archive.ErrUnsupported) // even a damaged one, but not a folder or a pipe
	}
	return err == nil && Matches(head) && !isIndex(head)
}

// filesOfOtherIndexes returns the real names of the shards that the folder's
// other indexes need, and of the files that those shards link to.
func (d destination) filesOfOtherIndexes() (map[string]bool, error) {
	files, err := os.ReadDir(cmp.Or(d.folder, "."))
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, file := range files {
		if !container.HasSuffix(file.Name(), indexSuffix) || d.isReplaced(file.Name()) {
			continue
		}
		names, err := shardsOf(d.folder + file.Name())
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			needed[d.realName(name)] = true
			if target, err := safepath.Within(d.folder, name); err == nil {
				needed[target] = true
			}
		}
	}
	return needed, nil
}

func (d destination) isReplaced(name string) bool { return slices.Contains(d.replaced, name) }

// realName resolves the links in a name's folders, so that two paths to one file compare equal.
func (d destination) realName(name string) string {
	folder, err := safepath.Within(d.folder, filepath.Dir(name))
	if err != nil {
		return name
	}
	return filepath.Join(folder, filepath.Base(name))
}

// shardsOf returns the files that an index names. One that is missing or damaged names none.
func shardsOf(indexPath string) ([]string, error) {
	var names []string
	file, err := container.Open(indexPath, func(source *container.Source) (container.Index, error) {
		index, err := parseIndex(source.Bytes())
		for _, name := range slices.Compact(slices.Sorted(maps.Values(index.WeightMap))) {
			names = append(names, filepath.Clean(name))
		}
		return container.Index{}, err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, archive.ErrCorrupt) || errors.Is(err, archive.ErrUnsupported):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return names, file.Close()
}
