package safetensors

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
)

const (
	extension   = ".safetensors"
	indexSuffix = ".index.json"
	usualFile   = "model" + extension
	usualIndex  = usualFile + indexSuffix
)

// findModel returns the path of the one model in a folder. The usual names come first.
func findModel(folder string) (string, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return "", err
	}
	var usual, models []string
	for _, file := range files {
		name := file.Name()
		_, isShard := shardStem(name)
		switch {
		case file.IsDir() || isShard || strings.HasPrefix(name, "."):
		case strings.EqualFold(name, usualFile) || strings.EqualFold(name, usualIndex):
			usual = append(usual, name)
		case container.HasSuffix(name, extension) || container.HasSuffix(name, extension+indexSuffix):
			models = append(models, name)
		}
	}
	if len(usual) > 0 {
		models = usual
	}
	switch len(models) {
	case 0:
		return "", fmt.Errorf("%s: %w: the folder holds no safetensors index, and no file that is a whole model", folder, archive.ErrNotFound)
	case 1:
		return withSeparator(folder) + models[0], nil
	}
	return "", fmt.Errorf("%s: %w: the folder holds %d models, so name one, such as %q or %q",
		folder, archive.ErrAmbiguous, len(models), models[0], models[1])
}

// shardStem returns STEM for a name of the form STEM-00001-of-00002.safetensors.
func shardStem(name string) (stem string, ok bool) {
	rest, ok := strings.CutSuffix(name, extension)
	for _, separator := range []string{"-of-", "-"} {
		beforeNumber := strings.TrimRight(rest, "0123456789")
		if !ok || beforeNumber == rest {
			return "", false
		}
		rest, ok = strings.CutSuffix(beforeNumber, separator)
	}
	return rest, ok
}

// destination is the files that one call of Write makes.
type destination struct {
	folder    string // empty, or with a separator at its end
	newFolder string // to make first, if any
	index     string // empty for a single file
	shards    []shard
}

type shard struct {
	name  string
	items []archive.Item
}

func destinationOf(path string, c archive.Contents) (d destination) {
	if container.IsFolder(path) {
		if !exists(path) {
			d.newFolder = path
		}
		path = withSeparator(path)
		path += nameInFolder(path, c)
	}
	var name string
	if d.folder, name = filepath.Split(path); !container.HasSuffix(name, indexSuffix) {
		d.shards = []shard{{name, c.Items}}
		return d
	}
	stem := name[:len(name)-len(indexSuffix)]
	if container.HasSuffix(stem, extension) {
		stem = stem[:len(stem)-len(extension)]
	}
	d.index, d.shards = name, splitShards(stem, c.Items)
	return d
}

// nameInFolder keeps the form of a model that is there, lest the folder hold two.
func nameInFolder(folder string, c archive.Contents) string {
	hasShards := slices.ContainsFunc(c.Items, func(item archive.Item) bool { return item.Shard != "" })
	if exists(folder+usualIndex) || hasShards && !exists(folder+usualFile) {
		return usualIndex
	}
	return usualFile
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

// outputs plans every file, so that bad contents are refused before any is written.
func (d destination) outputs(metadata map[string]string) ([]container.Output, error) {
	var outputs []container.Output
	for _, s := range d.shards {
		file, err := layOut(archive.Contents{Items: s.items, Metadata: metadata})
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, container.Output{Path: d.folder + s.name, Write: file.write})
	}
	if d.index == "" {
		return outputs, nil
	}
	index, err := newIndex(d.shards, metadata)
	return append(outputs, container.Output{Path: d.folder + d.index, Write: index.write}), err
}

// withSeparator does not clean the path, which would change where ".." leads after a link.
func withSeparator(folder string) string {
	if _, name := filepath.Split(folder); name == "" {
		return folder
	}
	return folder + string(filepath.Separator)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
