package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/quant"
	"github.com/tensorbuf/tensorbuf/tensor"
)

var wholeSchemes = map[Layout]quant.Scheme{
	MXFP4: quant.MXFP4, NVFP4: quant.NVFP4, FP8Block: quant.FP8Block,
	FP8Channel: quant.FP8(quant.PerAxis(0)), FP8Tensor: quant.FP8(quant.PerTensor()),
	Int8Channel: quant.Affine(dtype.I8, quant.PerAxis(0)),
	Int4Group:   quant.Affine(dtype.I4, quant.Runs(-1, 128)).WithRule(quant.FullRange),
}

func restored(t *testing.T, values *tensor.Tensor, s quant.Scheme, dt dtype.DType) *tensor.Tensor {
	t.Helper()
	q, err := quant.Quantize(values, s)
	if err != nil {
		t.Fatal(err)
	}
	return tensor.Must(q.Dequantize(dt))
}

// The shapes give pieces of whole blocks, rows that no piece holds, and tiles that span pieces.
func TestQuantizingInPiecesMatchesTheWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	shapes := [][]int{{3, 128}, {600, 640}, {1, largestPiece + 128}, {130, 8320}}
	if testing.Short() {
		shapes = shapes[:2]
	}
	for _, shape := range shapes {
		values := noise(dtype.BF16, shape...)
		save(t, "a.safetensors", nil, archive.NewItem("q.weight", values))
		for _, layout := range Layouts() {
			what, want := fmt.Sprint(layout, shape), restored(t, values, wholeSchemes[layout], dtype.F32)
			report := converted(t, "a.safetensors", "b.safetensors", WithLayout(layout))
			wantSame(t, what, valuesOf(t, "b.safetensors", "q.weight", dtype.F32), want)
			loss, _ := tensor.Compare(values, want)
			if got := report.Changes[0]; got.MaxError != loss.MaxError || got.BecameZero != loss.BecameZero || math.Abs(got.RMSError/loss.RMSError-1) > 1e-6 {
				t.Errorf("%s: reported %+v, want %+v", what, got, loss)
			}
			converted(t, "b.safetensors", "c.safetensors", WithDType(dtype.F32))
			wantSame(t, what, valuesOf(t, "c.safetensors", "q.weight", dtype.F32), want)
		}
	}
}

func TestAnyLayoutConvertsToAnother(t *testing.T) {
	t.Chdir(t.TempDir())
	// The scales of so small a layer are stored before its elements, or long after them.
	save(t, "a.safetensors", nil, archive.NewItem("q.weight", noise(dtype.F16, 5, 128)), archive.NewItem("odd.weight", noise(dtype.F16, 2, 3)))
	for _, from := range Layouts() {
		converted(t, "a.safetensors", "b.safetensors", WithLayout(from))
		for _, to := range slices.DeleteFunc(Layouts(), func(l Layout) bool { return l == from }) {
			report := converted(t, "b.safetensors", "c.safetensors", WithLayout(to))
			for _, c := range report.Changes {
				// Integers are rounded from a quotient in the values' own precision.
				exact := valuesOf(t, "b.safetensors", c.Name, dtype.F64)
				if from == MXFP4 {
					exact = tensor.Must(exact.Cast(dtype.F32))
				}
				wantSame(t, fmt.Sprint(from, " to ", to), valuesOf(t, "c.safetensors", c.Name, dtype.F32), restored(t, exact, wholeSchemes[to], dtype.F32))
			}
		}
	}
}

func TestExpertsAreQuantizedAlongTheirInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		gateUp, down []int
		inputAxis    int
	}{{[]int{2, 64, 192}, []int{2, 96, 64}, 1}, {[]int{2, 192, 64}, []int{2, 64, 96}, 2}} {
		down := noise(dtype.BF16, c.down...)
		save(t, "a.safetensors", nil, archive.NewItem("experts.gate_up_proj", noise(dtype.BF16, c.gateUp...)), archive.NewItem("experts.down_proj", down))
		converted(t, "a.safetensors", "b.safetensors", WithLayout(MXFP4))
		wantSame(t, fmt.Sprint(c), valuesOf(t, "b.safetensors", "experts.down_proj", dtype.BF16),
			restored(t, down, quant.MXFP4.WithBlock(quant.Runs(c.inputAxis, 32)), dtype.BF16))
	}
}

func TestFusedLayersShareATensorScale(t *testing.T) {
	t.Chdir(t.TempDir())
	var items []archive.Item
	peaks := map[string][2]float64{
		"0.q_proj": {6, 6}, "0.k_proj": {3, 6}, "0.v_proj": {1, 6}, "0.o_proj": {2, 2}, "1.k_proj": {4, 4}, "0.gate_proj": {1.5, 3}, "0.up_proj": {3, 3},
	}
	for name, peak := range peaks {
		items = append(items, filled(name+".weight", dtype.BF16, -peak[0], 2, 32))
	}
	save(t, "a.safetensors", nil, append(items, filled("0.A_log", dtype.BF16, 1, 2, 32))...)
	if report := converted(t, "a.safetensors", "b.safetensors", WithLayout(NVFP4)); report.Quantized != len(peaks) {
		t.Errorf("quantized %d", report.Quantized)
	}
	for name, peak := range peaks {
		wantSame(t, name, valuesOf(t, "b.safetensors", name+".weight_scale_2", dtype.F32), tensor.Must(tensor.Full(dtype.F32, peak[1]/2688)))
	}
}

func TestACastThatLosesMostOfATensorIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, listed("w", dtype.BF16, []float32{0, 0, 0, 0, 0.02, -0.01, 0.03, 2}, 8))
	for _, dt := range []dtype.DType{dtype.I8, dtype.F4E2M1, dtype.F6E2M3, dtype.Bool} {
		refused(t, ErrLossy, "int8-channel", "a.safetensors", "b.safetensors", WithDType(dt))
	}
	refused(t, ErrLossy, "int4-group", "a.safetensors", "b.onnx", WithDType(dtype.I4))
	refused(t, archive.ErrUnsupported, "int4-group", "a.safetensors", "b.safetensors", WithDType(dtype.I4))
	before := contentOf(t, "a.safetensors")
	if _, err := Convert(t.Context(), "a.safetensors", "a.safetensors", WithDType(dtype.I8), WithOverwrite()); err == nil || contentOf(t, "a.safetensors") != before {
		t.Errorf("in place: %v", err)
	}
	converted(t, "a.safetensors", "c.safetensors", WithDType(dtype.F8E4M3FN))
	converted(t, "a.safetensors", "c.safetensors", WithDType(dtype.I8), WithLossy())
}

func TestATensorThatWasKeptWideStaysSo(t *testing.T) {
	t.Chdir(t.TempDir())
	bias := noise(dtype.F32, 4)
	save(t, "a.safetensors", nil, filled("l.weight", dtype.F8E4M3FN, 1, 4, 4), filled("l.weight_scale_inv", dtype.F32, 1, 1, 1),
		archive.NewItem("gate.bias", bias), filled("norm", dtype.F16, 1, 4))
	kinds := func(opts ...Option) string {
		report := converted(t, "a.safetensors", "b.safetensors", opts...)
		m := opened(t, "b.safetensors")
		defer m.Close()
		return fmt.Sprint(m.weights[0].Kind(), " ", m.weights[1].Kind(), " ", m.weights[2].Kind(), " ", report.KeptWide)
	}
	if got := kinds(WithDType(dtype.BF16)); got != "BF16 F32 BF16 [gate.bias]" {
		t.Error(got)
	}
	wantSame(t, "the bias", valuesOf(t, "b.safetensors", "gate.bias", dtype.F32), bias)
	if got := kinds(WithDType(dtype.BF16), WithOnly("gate.*")); got != "fp8-block BF16 F16 []" {
		t.Error(got)
	}
	if got := kinds(WithDequantize(dtype.BF16)); got != "BF16 F32 F16 []" {
		t.Error(got)
	}
}

func TestRenamingTakesThePartsAlong(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", map[string]string{layersKey: `{"layers":{"old.l":{"format":"float8_e4m3fn"}}}`},
		filled("old.l.weight", dtype.F8E4M3FN, 3, 2, 2), filled("old.l.weight_scale", dtype.F32, 2), filled("old.l.input_scale", dtype.F32, 1),
		filled("old.norm", dtype.F32, 1))
	converted(t, "a.safetensors", "b.safetensors", WithRename(regexp.MustCompile(`^old\.`), "new."))
	if got := namesIn(t, "b.safetensors") + opened(t, "b.safetensors").File().Metadata()[layersKey]; strings.Contains(got, "old") || strings.Count(got, "new.") != 5 {
		t.Error(got)
	}
	refused(t, ErrOption, "misread", "a.safetensors", "c.safetensors", WithRename(regexp.MustCompile(`weight`), "kernel"))
	refused(t, ErrOption, "both", "a.safetensors", "c.safetensors", WithRename(regexp.MustCompile(`.+`), "x"))
	refused(t, archive.ErrNotFound, "matches no tensor", "a.safetensors", "c.safetensors", WithRename(regexp.MustCompile(`typo`), "x"))
}

func TestProgressAndCancelling(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, filled("q.weight", dtype.BF16, 1, 3*pieceElements/64, 64), filled("ids", dtype.I64, 1, 5))
	var seen []int64
	const size = 2*3*pieceElements + 40
	converted(t, "a.safetensors", "b.safetensors", WithLayout(MXFP4), WithProgress(func(done, total int64) { seen = append(seen, done, total) }))
	if want := []int64{2 * pieceElements, size, 4 * pieceElements, size, size - 40, size, size, size}; !slices.Equal(seen, want) {
		t.Errorf("got %v, want %v", seen, want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Convert(ctx, "a.safetensors", "c.safetensors", WithDType(dtype.F16), WithProgress(func(_, _ int64) { cancel() }))
	if _, statErr := os.Stat("c.safetensors"); !errors.Is(err, context.Canceled) || statErr == nil {
		t.Errorf("got %v", err)
	}
}

func TestInputRewrittenInPlaceLeavesNoOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, filled("a", dtype.F32, 1, 2))
	_, err := Convert(t.Context(), "a.safetensors", "b.safetensors", WithProgress(func(_, _ int64) {
		if err := os.Chtimes("a.safetensors", time.Time{}, time.Now().Add(time.Hour)); err != nil {
			t.Error(err)
		}
	}))
	if left, _ := os.ReadDir("."); err == nil || !strings.Contains(err.Error(), "changed while") || len(left) != 1 {
		t.Errorf("got %v, leaving %v", err, left)
	}
}

// countingFile counts the loads, each of which would decode a compressed array.
type countingFile struct {
	archive.File
	loads atomic.Int64
}

func (f *countingFile) Tensor(name string) (*tensor.Tensor, error) {
	f.loads.Add(1)
	return f.File.Tensor(name)
}

func TestEachWeightIsLoadedOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "a.safetensors", nil, filled("q_proj.weight", dtype.BF16, 1, 64, 128), filled("k_proj.weight", dtype.BF16, 1, 64, 128))
	for _, layout := range Layouts() {
		m, o := opened(t, "a.safetensors"), collect([]Option{WithLayout(layout)})
		file := &countingFile{File: m.file}
		m.file = file
		if _, err := convert(t.Context(), m, string(layout)+".safetensors", o); err != nil || file.loads.Load() != 2 {
			t.Errorf("%v: %d loads, %v", layout, file.loads.Load(), err)
		}
	}
}

func TestMemoryDoesNotGrowWithARow(t *testing.T) {
	if testing.Short() {
		t.Skip("converts 64 MiB several times")
	}
	t.Chdir(t.TempDir())
	const n = 1 << 25
	save(t, "a.safetensors", nil, archive.NewItem("q.weight", tensor.Must(tensor.Must(tensor.Ones(dtype.BF16)).BroadcastTo(1, n))))
	defer tensor.SetMaxThreads(tensor.SetMaxThreads(2))
	for _, layout := range []Layout{MXFP4, FP8Channel} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		converted(t, "a.safetensors", "b.safetensors", WithLayout(layout))
		converted(t, "b.safetensors", "c.safetensors", WithDType(dtype.BF16))
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 2*n {
			t.Errorf("%v allocated %d MiB", layout, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
}
