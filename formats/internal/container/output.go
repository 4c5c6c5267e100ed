package container

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// Output is one file to write or to remove.
type Output struct {
	Path string
	// Write is nil for a file to remove, if it is there.
	Write func(io.Writer) error
	// MakeFolder makes the missing folders of Path, which a failure removes again.
	MakeFolder bool
}

// WriteFile encodes c as a file that appears whole or not at all. The writer is
// buffered, and fails once ctx ends.
//
// A new file honors the umask. One that replaces another takes its
// permissions, and is synced first, so that a power cut cannot lose both. A
// symbolic link is replaced and not followed, since its target may be shared.
func WriteFile(ctx context.Context, path string, c archive.Contents, encode func(io.Writer, archive.Contents) error) error {
	return WriteFiles(ctx, []Output{{Path: path, Write: func(w io.Writer) error { return encode(w, c) }}}, c)
}

// WriteFiles is [WriteFile] for files that belong together, and takes only
// KeepExisting and Sync from c. Nothing changes until all are written, and a
// failure restores the old files. The last, which should be the one that names
// the others, is absent while they change.
func WriteFiles(ctx context.Context, outputs []Output, c archive.Contents) (err error) {
	drafts := make([]draft, len(outputs))
	for i, output := range outputs {
		drafts[i].Output = output
		if err := drafts[i].findOld(c.KeepExisting); err != nil {
			return err
		}
	}
	var made newFolders
	defer func() {
		if err != nil {
			made.remove()
		}
	}()
	syncFiles := c.Sync || slices.ContainsFunc(drafts, func(d draft) bool { return d.replaces })
	for i := range drafts {
		d := &drafts[i]
		if d.Write == nil {
			continue
		}
		if d.MakeFolder {
			if err := made.make(parent(d.Path)); err != nil {
				return err
			}
		}
		d.temporary = nameBeside(d.Path, ".tmp")
		defer func() { _ = os.Remove(d.temporary) }() // it is gone after success
		if err := d.write(ctx, syncFiles); err != nil {
			return d.explain(err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var toSync []string
	if c.Sync {
		toSync = changedFolders(drafts, made)
	}
	return publish(drafts, c.KeepExisting, toSync)
}
