package checkpoint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/onnx"
	"github.com/tensorbuf/tensorbuf/formats/tosa"
)

// Report says what [Convert] did, and what that lost. Its names come from the
// input, so quote them before they reach a terminal.
type Report struct {
	// Tensors and Bytes count what the output stores.
	Tensors int
	Bytes   int64
	// Cast, Quantized and Dequantized count weights, each of which has a row in Changes.
	Cast, Quantized, Dequantized int
	Changes                      []Change

	// KeptWide names the F32 and F64 tensors that were left so, in a model of mostly narrower weights.
	KeptWide []string
	// Unfit names the layers whose shape the layout cannot hold, and UnfitReason says why of the first.
	Unfit       []string
	UnfitReason error
	// Unscaled names the floats of 8 bits or fewer that had no scale, and were cast as plain numbers.
	Unscaled []string
	// Dropped names the tensors that [WithDrop] left out.
	Dropped []string
	// Orphans names the markers and activation scales that went with the old layout.
	Orphans []string

	// Operators counts those of an ONNX or TOSA graph, which no output keeps.
	Operators int
	// LostMetadata and LostNames list the keys and names that the output's format cannot hold.
	LostMetadata, LostNames []string
	// JoinedShards counts the shards that became one file, if there were several.
	JoinedShards int

	// ConfigChanged is set if config.json was written anew.
	ConfigChanged bool
	// Copied names the other files of a model folder that went with it.
	Copied []string
	// OtherWeights names the files and folders that were left behind as copies of the old weights.
	OtherWeights []string
	// Unfollowed names the links that were left behind because they lead out of
	// the model's folder, or to something other than a file.
	Unfollowed []string
}

// complete learns what the format could not hold from the header of the output itself.
func (r *Report) complete(out string, input archive.File, meant archive.Contents) error {
	written, err := formats.Open(out, formats.WithRaw(dtype.U8, nil))
	if err != nil {
		return err
	}
	defer func() { _ = written.Close() }() // it was only read
	r.Tensors, r.Operators = len(meant.Items), onnx.Operators(input)+tosa.Operators(input)
	names := map[string]bool{}
	for _, e := range written.Entries() {
		r.Bytes += e.Size
		names[e.Name] = true
	}
	for _, key := range slices.Sorted(maps.Keys(meant.Metadata)) {
		if value, ok := written.Metadata()[key]; !ok || value != meant.Metadata[key] {
			r.LostMetadata = append(r.LostMetadata, key)
		}
	}
	for _, item := range meant.Items {
		if !names[item.Name] {
			r.LostNames = append(r.LostNames, item.Name)
		}
	}
	return nil
}

// Abridge quotes the first three of a report's names, and counts the rest.
func Abridge(names []string) string {
	const most = 3
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, strconv.Quote(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}
