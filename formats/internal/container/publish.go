package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// publish puts finished drafts in the place of the old files, and syncs the given folders.
func publish(drafts []draft, keepExisting bool, toSync []string) error {
	rename := os.Rename
	if keepExisting {
		rename = renameToNew
	}
	var changes []draft
	for _, d := range drafts {
		if d.Write != nil || d.replaces {
			changes = append(changes, d)
		} else if keepExisting {
			// A file may have appeared while the others were written.
			if err := CheckAbsent(d.Path); err != nil {
				return err
			}
		}
	}
	if len(changes) == 1 && changes[0].replaces && changes[0].Write != nil {
		// One rename is atomic, so the path is never without a file.
		if err := rename(changes[0].temporary, changes[0].Path); err != nil {
			return err
		}
		return syncFolders(toSync)
	}
	return swap(changes, rename, toSync)
}

// swap moves the old files aside, last first, and then the new ones in. A failure undoes every move.
func swap(drafts []draft, rename func(from, to string) error, toSync []string) (err error) {
	type move struct{ from, to string }
	var done []move
	defer func() {
		if err != nil {
			for _, m := range slices.Backward(done) {
				err = errors.Join(err, os.Rename(m.to, m.from))
			}
		}
	}()
	for _, d := range slices.Backward(drafts) {
		if !d.replaces {
			continue
		}
		// An old file is gone already if it has two names here, as when letter case is ignored.
		aside := nameBeside(d.Path, ".old")
		if err := os.Rename(d.Path, aside); err == nil {
			done = append(done, move{d.Path, aside})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	old := len(done)
	for _, d := range drafts {
		if d.Write == nil {
			continue
		}
		if err := rename(d.temporary, d.Path); err != nil {
			return err
		}
		done = append(done, move{d.temporary, d.Path})
	}
	if err := syncFolders(toSync); err != nil {
		return err
	}
	for _, m := range done[:old] {
		_ = os.Remove(m.to) // the new files are in place, so this is no failure
	}
	return nil
}

// renameToNew is os.Rename that replaces nothing.
func renameToNew(from, to string) error {
	if os.Link(from, to) == nil {
		_ = os.Remove(from) // the file is in place, so this is no failure
		return nil
	}
	// The name is taken, or else the file system has no hard links.
	if err := CheckAbsent(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// CheckAbsent returns fs.ErrExist if anything has the path, even a dangling link.
func CheckAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	return nil
}
