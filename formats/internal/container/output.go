package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// Output is one file to write.
type Output struct {
	Path  string
	Write func(io.Writer) error
}

// WriteFile encodes c as a file that appears whole or not at all. The writer is
// buffered, and fails once ctx ends.
//
// A new file honours the umask. One that replaces another takes its
// permissions, and is synced first, so that a power cut cannot lose both. A
// symbolic link is replaced and not followed, since its target may be shared.
func WriteFile(ctx context.Context, path string, c archive.Contents, encode func(io.Writer, archive.Contents) error) error {
	return WriteFiles(ctx, []Output{{path, func(w io.Writer) error { return encode(w, c) }}}, c.KeepExisting)
}

// WriteFiles is [WriteFile] for files that belong together. None appears until
// all are written, and a failure restores the old ones. The last, which should
// be the one that names the others, is absent while they change.
func WriteFiles(ctx context.Context, outputs []Output, keepExisting bool) error {
	drafts := make([]draft, len(outputs))
	for i, output := range outputs {
		drafts[i].path = output.Path
		if err := drafts[i].findOld(keepExisting); err != nil {
			return err
		}
	}
	replaces := slices.ContainsFunc(drafts, func(d draft) bool { return d.replaces })
	for i, output := range outputs {
		d := &drafts[i]
		d.temporary = nameBeside(d.path, ".tmp")
		defer func() { _ = os.Remove(d.temporary) }() // it is gone after success
		if err := d.write(ctx, output.Write, replaces); err != nil {
			return d.explain(err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	rename := os.Rename
	if keepExisting {
		rename = renameToNew
	}
	if len(drafts) == 1 {
		return rename(drafts[0].temporary, drafts[0].path)
	}
	return publish(drafts, rename)
}

// renameToNew is os.Rename that replaces nothing.
func renameToNew(from, to string) error {
	if os.Link(from, to) == nil {
		_ = os.Remove(from) // the file is in place, so this is no failure
		return nil
	}
	// The name is taken, or else the file system has no hard links.
	if err := checkAbsent(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

func checkAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	return nil
}

// draft is a file that is written under a temporary name.
type draft struct {
	path, temporary string
	replaces        bool
	permissions     fs.FileMode
}

func nameBeside(path, suffix string) string {
	folder, _ := filepath.Split(path)
	return folder + ".tensorbuf-" + rand.Text() + suffix
}

func (d *draft) findOld(keepExisting bool) error {
	if keepExisting {
		d.permissions = 0o666
		return checkAbsent(d.path)
	}
	old, err := os.Stat(d.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.permissions = 0o666
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return fmt.Errorf("%s: %w, and is not a regular file", d.path, fs.ErrExist)
	default:
		d.replaces, d.permissions = true, old.Mode().Perm()
	}
	return nil
}

func (d *draft) write(ctx context.Context, write func(io.Writer) error, sync bool) (err error) {
	file, err := os.OpenFile(d.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.permissions)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	if d.replaces {
		// This only gives back what the umask took, and some file systems have no modes.
		_ = file.Chmod(d.permissions)
	}
	out := newSpool(ctx, draftWriter{d, file})
	defer out.release()
	if err := write(out); err != nil {
		return err
	}
	if err := out.flush(); err != nil || !sync {
		return err
	}
	return file.Sync()
}

// explain makes a bare error about the temporary file name the real one.
func (d *draft) explain(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == d.temporary {
		cause.Path = d.path
	}
	return err
}

// draftWriter explains an error before a format wraps it.
type draftWriter struct {
	draft *draft
	file  *os.File
}

func (w draftWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, w.draft.explain(err)
}

// publish moves the old files aside, last first, and then the new ones in.
func publish(drafts []draft, rename func(from, to string) error) error {
	type move struct{ from, to string }
	var moves []move
	for _, d := range slices.Backward(drafts) {
		if d.replaces {
			moves = append(moves, move{d.path, nameBeside(d.path, ".old")})
		}
	}
	aside := len(moves)
	for _, d := range drafts {
		moves = append(moves, move{d.temporary, d.path})
	}
	for i, m := range moves {
		if err := rename(m.from, m.to); err != nil {
			for _, done := range slices.Backward(moves[:i]) {
				err = errors.Join(err, os.Rename(done.to, done.from))
			}
			return err
		}
	}
	for _, m := range moves[:aside] {
		_ = os.Remove(m.to) // the new files are in place, so this is no failure
	}
	return nil
}
