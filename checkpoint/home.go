package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/safetensors"
)

const (
	configName = "config.json"
	// largestConfig leaves room for a classifier's labels, or a list of every expert of a large model.
	largestConfig = 64 << 20
)

var (
	shardName = regexp.MustCompile(`^(.*)-\d+-of-(\d+)\.safetensors$`)
	oneOnly   = regexp.MustCompile(`^0*1$`)
)

// A home is the folder that a model lies in, as far as it bears on the weights.
type home struct {
	// folder is empty, or ends in a separator. It is not cleaned, which would change where ".." leads after a link.
	folder string
	// file is the path of the weights, or of their index.
	file string
	// wasNamed is set if the model was opened by its folder.
	wasNamed bool
	// isLoneShard is set if the file is one of several, and was opened without the rest.
	isLoneShard bool
	// config is the folder's config.json. It is nil if there is none, or if it describes another file.
	config   object
	declared declaration
}

func findHome(path string) (h home, err error) {
	h.file = path
	if h.wasNamed = isFolder(path); h.wasNamed {
		if h.file, err = safetensors.Find(path); err != nil {
			return h, err
		}
	}
	var name string
	h.folder, name = filepath.Split(h.file)
	stem := safetensors.Stem(name)
	if shard := shardName.FindStringSubmatch(name); shard != nil {
		stem, h.isLoneShard = shard[1], !oneOnly.MatchString(shard[2])
	}
	// A variant, such as model.fp16.safetensors, may be quantized otherwise than the config says.
	if h.wasNamed || stem != name && isUsualStem(stem) {
		h.config, err = readConfig(h.folder + configName)
		h.declared = declarationOf(h.config)
	}
	return h, err
}

// isUsualStem knows the names under which Transformers and Diffusers look for weights.
func isUsualStem(stem string) bool {
	return strings.EqualFold(stem, "model") || stem == "diffusion_pytorch_model"
}

func readConfig(path string) (object, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > largestConfig:
		return nil, fmt.Errorf("%s: %w: not a regular file of at most %d bytes", path, archive.ErrUnsupported, largestConfig)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := parseDocument(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, archive.ErrCorrupt, err)
	}
	return append(object{}, config...), nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isSameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

// fileStates is how the files of an input looked when it was opened, by path.
type fileStates map[string]os.FileInfo

func (h home) states(entries []archive.Entry) fileStates {
	paths := map[string]bool{h.file: true, h.file + ".data": true}
	for _, e := range entries {
		if e.Shard != "" {
			paths[h.folder+e.Shard] = true
		}
	}
	states := fileStates{}
	for path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			states[path] = info
		}
	}
	return states
}

// check refuses a file that was written in place, which a mapping shows as a
// mixture of old and new. One that was removed or renamed over is still whole.
func (states fileStates) check() error {
	for path, before := range states {
		now, err := os.Stat(path)
		if err == nil && os.SameFile(before, now) && (now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())) {
			return fmt.Errorf("%s changed while it was being read", path)
		}
	}
	return nil
}
