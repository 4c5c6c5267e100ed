package container

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// parent is filepath.Dir without the cleaning, which would change where ".." leads after a link.
func parent(path string) string {
	isSeparator := func(r rune) bool { return r == '/' || r == filepath.Separator }
	folder, _ := filepath.Split(strings.TrimRightFunc(path, isSeparator))
	return cmp.Or(folder, ".")
}

// newFolders lists the folders that one write has made, outermost first.
type newFolders []string

// make is os.MkdirAll that records what it makes.
func (made *newFolders) make(folder string) error {
	_, err := os.Stat(folder)
	if !errors.Is(err, fs.ErrNotExist) || parent(folder) == folder {
		return err
	}
	if err := made.make(parent(folder)); err != nil {
		return err
	}
	if err = os.Mkdir(folder, 0o777); err == nil {
		*made = append(*made, folder)
	} else if info, statErr := os.Stat(folder); statErr == nil && info.IsDir() {
		return nil // another writer was first
	}
	return err
}

func (made *newFolders) remove() {
	for _, folder := range slices.Backward(*made) {
		_ = os.Remove(folder) // it stays if someone else has put a file in it
	}
}

// changedFolders lists each folder that gains or loses a name, with a folder before its parent.
func changedFolders(drafts []draft, made newFolders) []string {
	var folders []string
	for _, d := range drafts {
		if d.Write != nil || d.replaces {
			folders = append(folders, parent(d.Path))
		}
	}
	for _, folder := range made {
		folders = append(folders, parent(folder))
	}
	slices.Sort(folders)
	slices.Reverse(folders)
	return slices.Compact(folders)
}

func syncFolders(folders []string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder opens only for reading there, and such a handle cannot be synced
	}
	for _, folder := range folders {
		file, err := os.Open(folder)
		if err == nil {
			err = cmp.Or(file.Sync(), file.Close())
		}
		// Some file systems cannot sync a folder, and a user may be allowed to write to one but not to open it.
		cannot := errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission)
		if err != nil && !cannot {
			return err
		}
	}
	return nil
}
