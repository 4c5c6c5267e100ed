package onnx

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/formats/internal/container"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxproto"
	"github.com/tensorbuf/tensorbuf/internal/onnx/onnxtype"
)

// maxMessage is the size of the largest file that protobuf's parsers take.
const maxMessage = math.MaxInt32

// externalAlignment lets a reader use mapped external data in place, as any type.
const externalAlignment = 64

// EncodeTensor writes the one item of c as a TensorProto, with c's metadata.
// It refuses any other number of items, and a result of 2 GiB or more.
func EncodeTensor(w io.Writer, c archive.Contents) error {
	if len(c.Items) != 1 {
		return fmt.Errorf("%w: a TensorProto (.pb) holds one tensor, not %d; a model (.onnx) holds any number", archive.ErrUnsupported, len(c.Items))
	}
	parts, err := plan(c)
	if err != nil {
		return err
	}
	p := parts[0]
	head := p.head().Pairs(onnxproto.TensorMetadata, c.Metadata).Begin(onnxproto.TensorRaw, p.size)
	return document{{head, &p}}.encode(w)
}

// WriteTensor is [EncodeTensor] to a file, which appears whole or not at all.
func WriteTensor(ctx context.Context, path string, c archive.Contents) error {
	return container.WriteFile(ctx, path, c, EncodeTensor)
}

// Encode writes c as a model that holds weights only: its graph has an
// initializer for each item, and no inputs, outputs or operators. It refuses a
// result of 2 GiB or more, which needs [Write].
func Encode(w io.Writer, c archive.Contents) error {
	parts, err := plan(c)
	if err != nil {
		return err
	}
	return model(parts, c.Metadata, "").encode(w)
}

// Write is [Encode] to a file, which appears whole or not at all. It refuses
// to replace a model that has operators, since they would be lost.
//
// From 2 GiB on, the elements go to a file of external data, path+".data". It
// replaces a file of that name only along with the model at path.
func Write(ctx context.Context, path string, c archive.Contents) error {
	return write(ctx, path, c, maxMessage)
}

func write(ctx context.Context, path string, c archive.Contents, inlineLimit int64) error {
	parts, err := plan(c)
	if err != nil {
		return err
	}
	if hasOperators(path) {
		return fmt.Errorf("%w: %q is a model with operators, which a file of weights only would lose: write to another name", archive.ErrUnsupported, path)
	}
	if inline := model(parts, c.Metadata, ""); inline.size() <= inlineLimit {
		return container.WriteFiles(ctx, []container.Output{{Path: path, Write: inline.encode}}, c)
	}
	dataPath := path + ".data"
	if exists(dataPath) && !exists(path) {
		return fmt.Errorf("external data %q: %w, and may belong to another model", dataPath, fs.ErrExist)
	}
	return container.WriteFiles(ctx, []container.Output{
		{Path: dataPath, Write: externalData(parts).stream},
		{Path: path, Write: model(parts, c.Metadata, filepath.Base(dataPath)).encode},
	}, c)
}

// hasOperators reports whether path is a model with nodes, even if its external data is missing.
func hasOperators(path string) (found bool) {
	f, err := container.Open(path, func(s *container.Source) (container.Index, error) {
		return container.Index{}, onnxproto.Message(s.Bytes()).Each(onnxproto.ModelGraph, func(graph onnxproto.Message) error {
			node, err := graph.Last(onnxproto.GraphNode)
			found = found || node != nil
			return err
		})
	})
	return err == nil && f.Close() == nil && found
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// A part is an item that has passed its checks.
type part struct {
	archive.Item
	size   int64
	offset int64 // in the external data, if there is any
}

func plan(c archive.Contents) ([]part, error) {
	err := container.Check(c, func(dt dtype.DType) bool {
		_, ok := onnxtype.Of(dt)
		return ok
	})
	if err != nil {
		return nil, err
	}
	parts := make([]part, len(c.Items))
	var offset int64
	for i, item := range c.Items {
		if item.Name == "" {
			return nil, fmt.Errorf("%w: an ONNX tensor needs a name", archive.ErrUnsupported)
		}
		size, err := container.Size(item.DType, item.Shape)
		// Half the range leaves room for every header and all padding.
		if err != nil || size > math.MaxInt64/2-offset {
			return nil, fmt.Errorf("%w: tensor %q of shape %v is too large", archive.ErrUnsupported, item.Name, item.Shape)
		}
		parts[i] = part{item, size, offset}
		offset = (offset + size + externalAlignment - 1) &^ (externalAlignment - 1)
	}
	return parts, nil
}

func (p *part) head() onnxproto.Message {
	number, _ := onnxtype.Of(p.DType)
	return onnxproto.Tensor(p.Name, number, p.Shape)
}

// initializer returns the field of a graph that holds p, or that points into the file at location.
func (p *part) initializer(location string) section {
	if location == "" || p.size == 0 { // some readers take a length of 0 for the rest of the file
		head := p.head().Begin(onnxproto.TensorRaw, p.size)
		return section{append(onnxproto.Message{}.Begin(onnxproto.GraphInitializer, int64(len(head))+p.size), head...), p}
	}
	head := p.head().Pairs(onnxproto.TensorExternal, map[string]string{
		"location": location,
		"offset":   strconv.FormatInt(p.offset, 10),
		"length":   strconv.FormatInt(p.size, 10),
	}).Number(onnxproto.TensorLocation, onnxproto.LocationExternal)
	return section{head: onnxproto.Message{}.Nested(onnxproto.GraphInitializer, head)}
}

// model lays out a ModelProto. The graph comes last, so that a reader notices any cut.
func model(parts []part, metadata map[string]string, location string) document {
	graph := document{{head: onnxproto.Message{}.Text(onnxproto.GraphName, "weights_only")}}
	opset := 0
	for i := range parts {
		graph = append(graph, parts[i].initializer(location))
		opset = max(opset, opsetFor(parts[i].DType))
	}
	head := onnxproto.Model(max(opset, baseOpset)).
		Text(onnxproto.ModelProducer, "tensorbuf").
		Text(onnxproto.ModelDoc, "Weights only: this model has no operators, and computes nothing.").
		Pairs(onnxproto.ModelMetadata, metadata).
		Begin(onnxproto.ModelGraph, graph.size())
	return append(document{{head: head}}, graph...)
}

const baseOpset = 21

// opsetFor returns the oldest opset to declare for dt, so that older tools read what they can.
func opsetFor(dt dtype.DType) int {
	switch dt {
	case dtype.F4E2M1:
		return 23
	case dtype.F8E8M0:
		return 24
	case dtype.I2, dtype.U2:
		return 25
	}
	return baseOpset
}

func externalData(parts []part) (d document) {
	var end int64
	for i, p := range parts {
		if p.size > 0 {
			d = append(d, section{make([]byte, p.offset-end), &parts[i]})
			end = p.offset + p.size
		}
	}
	return d
}

// A document is a file whose size is known before any element is produced.
type document []section

// A section is some bytes, and then the elements of a part, if it has one.
type section struct {
	head []byte
	body *part
}

func (d document) size() (n int64) {
	for _, s := range d {
		n += int64(len(s.head))
		if s.body != nil {
			n += s.body.size
		}
	}
	return n
}

// encode writes a document that is a protocol buffer.
func (d document) encode(w io.Writer) error {
	if size := d.size(); size > maxMessage {
		return fmt.Errorf("%w: %d bytes are past protobuf's limit of 2 GiB: write a model (.onnx) to a path, where it can have external data", archive.ErrUnsupported, size)
	}
	return d.stream(w)
}

func (d document) stream(w io.Writer) error {
	for _, s := range d {
		if _, err := w.Write(s.head); err != nil {
			return err
		}
		if s.body != nil {
			if err := container.WriteElements(w, s.body.Item, binary.LittleEndian); err != nil {
				return err
			}
		}
	}
	return nil
}
