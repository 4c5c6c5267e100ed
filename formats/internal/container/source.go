// Package container is the part of reading and writing that no format need
// repeat: mapping a file, guarding its memory, streaming elements, and making
// output appear whole or not at all.
package container

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/internal/memory"
	"github.com/tensorbuf/tensorbuf/internal/safepath"
	"github.com/tensorbuf/tensorbuf/internal/view"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// Source is the bytes of one file.
type Source struct {
	data   []byte
	path   string
	family *family
}

// family is a file and the files that it names, such as shards, which are closed together.
type family struct {
	life *memory.Lifetime

	mu       sync.Mutex
	siblings map[string]*Source
	unmaps   []func() error
	closeErr error
}

func newFamily() *family {
	f := &family{siblings: map[string]*Source{}}
	f.life = memory.NewLifetime(func() {
		f.mu.Lock() // If the memory was on loan, this runs after Close, on any goroutine.
		defer f.mu.Unlock()
		for _, unmap := range f.unmaps {
			f.closeErr = errors.Join(f.closeErr, unmap())
		}
	})
	return f
}

// FromBytes returns a source that shares data.
func FromBytes(data []byte) *Source { return &Source{data: data, family: newFamily()} }

// Map returns a source that maps a file.
func Map(path string) (*Source, error) { return newFamily().open(path) }

// statRegular comes before opening, which for a pipe would wait for a writer.
func statRegular(path string) (os.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s: %w: not a regular file", path, archive.ErrUnsupported)
	}
	return info, err
}

// Head returns the start of a file that [Map] would take, for much less than a mapping costs.
func Head(path string) ([]byte, error) {
	if _, err := statRegular(path); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	head := make([]byte, smallFile+1)
	n, err := file.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return head[:n], (&Source{path: path}).named(CheckNotPointer(head[:n]))
}

func (f *family) open(path string) (*Source, error) {
	info, err := statRegular(path)
	if err != nil {
		return nil, err
	}
	if info.Size() > math.MaxInt {
		return nil, fmt.Errorf("%s: %w: %d bytes do not fit the address space", path, tensor.ErrTooLarge, info.Size())
	}
	s := &Source{path: path, family: f}
	if info.Size() <= smallFile {
		if s.data, err = os.ReadFile(path); err != nil {
			return nil, err
		}
		return s, s.named(CheckNotPointer(s.data))
	}
	data, unmap, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	s.data, f.unmaps = data, append(f.unmaps, unmap)
	return s, nil
}

// smallFile is the most that a Git LFS pointer takes. A file up to that size
// is read, which also serves an empty one: those cannot be mapped.
const smallFile = 1024

// CheckNotPointer refuses the text that Git LFS leaves in place of a file.
func CheckNotPointer(data []byte) error {
	if len(data) <= smallFile && bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) {
		return fmt.Errorf("%w: this is a Git LFS pointer, not the file itself; run \"git lfs pull\"", archive.ErrCorrupt)
	}
	return nil
}

// Bytes returns the whole file. Read it only inside [Source.Guard], as the callbacks of [Load] are.
func (s *Source) Bytes() []byte { return s.data[:len(s.data):len(s.data)] }

// Path returns the name that the file was opened by, or "" for bytes.
func (s *Source) Path() string { return s.path }

// Sibling maps a file that s names, by a path relative to its own folder. It
// follows any symbolic link. Each file is mapped once, and ends with s.
func (s *Source) Sibling(relative string) (*Source, error) {
	if err := s.checkSibling(relative); err != nil {
		return nil, err
	}
	folder, _ := filepath.Split(s.path)
	return s.mapOnce(folder + filepath.Clean(relative))
}

// ConfinedSibling is [Source.Sibling] that follows only the links that
// [safepath.Resolve] allows. It is for data with no header, which any file would pass for.
func (s *Source) ConfinedSibling(relative string) (*Source, error) {
	if err := s.checkSibling(relative); err != nil {
		return nil, err
	}
	path, err := safepath.Resolve(s.path, relative)
	if errors.Is(err, safepath.ErrOutside) {
		return nil, fmt.Errorf("%w: %w", archive.ErrCorrupt, err)
	}
	if err != nil {
		return nil, err
	}
	return s.mapOnce(path)
}

func (s *Source) checkSibling(relative string) error {
	if err := CheckLocal(relative); err != nil {
		return fmt.Errorf("%w: %w", archive.ErrCorrupt, err)
	}
	if s.path == "" {
		return fmt.Errorf("%w: the data is in another file, %q, so open this one by its path", archive.ErrUnsupported, relative)
	}
	return nil
}

func (s *Source) mapOnce(path string) (*Source, error) {
	var sibling *Source
	err := s.Guard(func() (err error) {
		s.family.mu.Lock()
		defer s.family.mu.Unlock()
		if sibling = s.family.siblings[path]; sibling != nil {
			return nil
		}
		if sibling, err = s.family.open(path); err == nil {
			s.family.siblings[path] = sibling
		}
		return err
	})
	return sibling, err
}

// CheckLocal refuses a file name that leaves its folder, or that would not stay text in a message.
func CheckLocal(relative string) error {
	if !filepath.IsLocal(relative) {
		return fmt.Errorf("the path %q %w", relative, safepath.ErrOutside)
	}
	if strings.ContainsFunc(relative, unicode.IsControl) {
		return fmt.Errorf("the path %q holds a control character", relative)
	}
	return nil
}

// Tensor returns a read-only tensor over data, which ends at Close. Nil strides mean row-major.
func (s *Source) Tensor(dt dtype.DType, data []byte, shape, strides []int) (*tensor.Tensor, error) {
	if err := view.CheckDType(dt); err != nil {
		return nil, err
	}
	capacity := int(min(uint64(len(data))*8/uint64(dt.BitSize()), math.MaxInt))
	v := *view.NewBlock(view.Pointer(data), dt, capacity, s.family.life, true).View()
	if err := v.Layout().SetChecked(0, shape, strides, capacity); err != nil {
		return nil, fmt.Errorf("%w: %d bytes of %v: %w", archive.ErrCorrupt, len(data), dt, err)
	}
	return (*tensor.Tensor)(&v), nil
}

// Guard calls read while s cannot close, and turns a memory fault into an error.
func (s *Source) Guard(read func() error) (err error) {
	hold, err := s.family.life.Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)
	return read()
}

// Close ends s and its siblings, once the calls in flight have finished.
func (s *Source) Close() error {
	s.family.life.Close()
	s.family.mu.Lock()
	defer s.family.mu.Unlock()
	return s.family.closeErr
}

// named prefixes an error with the file's name. It changes nothing if either is missing.
func (s *Source) named(err error) error {
	if err == nil || s.path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.path, err)
}
