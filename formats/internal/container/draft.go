package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// draft is an output that is written under a temporary name.
type draft struct {
	Output
	temporary   string
	replaces    bool // an old file or link is at Path
	inherits    bool // permissions are the old file's
	permissions fs.FileMode
}

func nameBeside(path, suffix string) string {
	folder, _ := filepath.Split(path)
	return folder + ".tensorbuf-" + rand.Text() + suffix
}

func (d *draft) findOld(keepExisting bool) error {
	d.permissions = 0o666
	if keepExisting {
		return CheckAbsent(d.Path)
	}
	old, err := os.Stat(d.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.replaces = CheckAbsent(d.Path) != nil // a dangling link
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return fmt.Errorf("%s: %w, and is not a regular file", d.Path, fs.ErrExist)
	default:
		d.replaces, d.inherits, d.permissions = true, true, old.Mode().Perm()
	}
	return nil
}

func (d *draft) write(ctx context.Context, sync bool) (err error) {
	file, err := os.OpenFile(d.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.permissions)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	if d.inherits {
		// A failure is ignored: this only restores the bits that the umask cleared, and some file systems
		// have no modes.
		_ = file.Chmod(d.permissions)
	}
	out := newSpool(ctx, &draftWriter{draft: d, file: file, willSync: sync})
	defer out.release()
	if err := d.Write(out); err != nil {
		return err
	}
	if err := out.flush(); err != nil || !sync {
		return err
	}
	return file.Sync()
}

// explain replaces the temporary name in a file error with the name that the user gave.
func (d *draft) explain(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == d.temporary {
		cause.Path = d.Path
	}
	return err
}

// writeBackBytes gives the disk long requests, and leaves the final sync little to wait for.
const writeBackBytes = 8 << 20

// draftWriter puts the real file name in write errors. If the file will be synced, it also starts
// write-back early, so that the disk works while the next elements are cast.
type draftWriter struct {
	draft         *draft
	file          *os.File
	willSync      bool
	written, sent int64 // bytes in the file, and those of them that are on their way to the disk
}

func (w *draftWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	// A page that is partly filled would go to the disk twice, so the range ends at a round offset.
	if end := w.written &^ (writeBackBytes - 1); w.willSync && end > w.sent {
		startWriteBack(w.file, w.sent, end-w.sent)
		w.sent = end
	}
	return n, w.draft.explain(err)
}
