package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tensorbuf/tensorbuf/checkpoint"
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// hints gives the flags that get past each kind of refusal. The library's messages name no flags.
var hints = []struct {
	cause error
	hint  string
}{
	{checkpoint.ErrAmbiguousLayout, "choose with --packing"},
	{checkpoint.ErrUnknownLayout, "use --skip to copy such tensors as they are"},
	{checkpoint.ErrNoDType, "use --drop to leave such entries out, or --dtype to name a NumPy void type"},
	{checkpoint.ErrLossy, "give one to --to, or use --skip, or --lossy to cast anyway"},
	{checkpoint.ErrUnquantizable, "use --skip to keep the tensor as it is"},
	{checkpoint.ErrNoLoader, "use --weights-only to write the tensors anyway"},
	{dtype.ErrRange, "use --saturate to clamp such values, or --skip to keep the tensor as it is"},
	{fs.ErrExist, "use --force to replace it"},
}

func withHint(err error) error {
	for _, h := range hints {
		if errors.Is(err, h.cause) {
			return fmt.Errorf("%w; %s", err, h.hint)
		}
	}
	return err
}

// explainFormat points to the flags that describe a file. A folder is ambiguous in another way.
func explainFormat(path string, err error) error {
	if info, failure := os.Stat(path); errors.Is(err, archive.ErrAmbiguous) && failure == nil && !info.IsDir() {
		return fmt.Errorf("%w (see --dtype, --shape and --tosa-schema)", err)
	}
	return err
}
