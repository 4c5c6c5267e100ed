// Package safepath finds the files that belong to a model. A model may come
// from anyone, so its symbolic links must not lead to the user's other files.
package safepath

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ErrOutside reports a path or a symbolic link that leads out of a model's folder.
var ErrOutside = errors.New("leaves the model's folder")

// Resolve returns the real, absolute path of a file that is named relative to
// the folder of the model file anchor. Both files must exist.
//
// The result lies within that folder, or within the folder of the anchor's real
// file, which in a Hugging Face cache holds every blob. Otherwise the error
// wraps [ErrOutside] and names the link.
func Resolve(anchor, relative string) (real string, err error) {
	realAnchor, err := realPath(anchor)
	if err != nil {
		return "", err
	}
	folder, _ := filepath.Split(anchor)
	return resolve(folder, relative, filepath.Dir(realAnchor))
}

// Within is [Resolve] for a path that must stay within one folder, as one that is written to must.
func Within(folder, relative string) (real string, err error) { return resolve(folder, relative) }

func resolve(folder, relative string, alsoAllowed ...string) (string, error) {
	if !filepath.IsLocal(relative) {
		return "", fmt.Errorf("the path %q %w", relative, ErrOutside)
	}
	real, err := realPath(folder)
	if err != nil {
		return "", err
	}
	allowed := append(alsoAllowed, real)
	// One component is resolved at a time, so that the error can name the link.
	var walked string
	for name := range strings.SplitSeq(filepath.Clean(relative), string(filepath.Separator)) {
		walked = filepath.Join(walked, name)
		if real, err = filepath.EvalSymlinks(filepath.Join(real, name)); err != nil {
			return "", err
		}
		if !isUnder(real, allowed) {
			return "", fmt.Errorf("the symbolic link %q %w, for %q", filepath.Join(folder, walked), ErrOutside, real)
		}
	}
	return real, nil
}

// realPath returns an absolute path with no links in it. An empty path is the working folder.
func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	// The working folder's name may hold a link, after which filepath.Abs would misread "..".
	if strings.HasPrefix(path, "..") {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		return filepath.EvalSymlinks(working + string(filepath.Separator) + path)
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func isUnder(path string, folders []string) bool {
	for _, folder := range folders {
		if relative, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(relative) {
			return true
		}
	}
	return false
}
