package safetensors

import (
	"cmp"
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
	defaultStem = "model"
)

// Find returns the path of the file that a folder opens as: model.safetensors
// or its index, or else the only other whole file or index. It fails with
// archive.ErrNotFound if there is none, and archive.ErrAmbiguous if there are several.
func Find(folder string) (path string, err error) {
	models, err := listModels(folder)
	if err != nil {
		return "", err
	}
	if named := withStem(models, defaultStem); len(named) > 0 {
		models = named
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

// Stem returns the name of a model's file or index without its folder and
// extensions, such as "adapter_model". It is what archive.Contents.Stem takes.
func Stem(path string) string {
	_, name := filepath.Split(path)
	for _, suffix := range []string{indexSuffix, extension} {
		if container.HasSuffix(name, suffix) {
			name = name[:len(name)-len(suffix)]
		}
	}
	return name
}

// listModels returns the names of the indexes and whole models in a folder.
func listModels(folder string) ([]string, error) {
	files, err := os.ReadDir(folder)
	var models []string
	for _, file := range files {
		name := file.Name()
		_, isShard := shardStem(name)
		isModel := container.HasSuffix(name, extension) || container.HasSuffix(name, extension+indexSuffix)
		if isModel && !isShard && !file.IsDir() && !strings.HasPrefix(name, ".") {
			models = append(models, name)
		}
	}
	return models, err
}

// withStem picks the models that have a stem. The default stem matches in any letter case.
func withStem(models []string, stem string) []string {
	return slices.DeleteFunc(slices.Clone(models), func(name string) bool {
		own := Stem(name)
		return own != stem && (stem != defaultStem || !strings.EqualFold(own, stem))
	})
}

// stemAmong returns the stem for a model that is written to a folder with these models in it.
// It is that of the model being replaced, since a loader looks for that name.
func stemAmong(models []string, wanted string) string {
	wanted = cmp.Or(wanted, defaultStem)
	switch {
	case len(models) == 0 || len(withStem(models, wanted)) > 0:
		return wanted
	case len(withStem(models, defaultStem)) > 0:
		return defaultStem
	case len(withStem(models, Stem(models[0]))) == len(models):
		return Stem(models[0])
	}
	return wanted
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

// withSeparator does not clean the path, which would change where ".." leads after a link.
func withSeparator(folder string) string {
	if _, name := filepath.Split(folder); name == "" {
		return folder
	}
	return folder + string(filepath.Separator)
}
