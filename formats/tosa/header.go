package tosa

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// ref is the place of something built, counted back from the end of the header.
type ref = flatbuffers.UOffsetT

// firstDraftType is the lowest type number that 1.1 added.
const firstDraftType = 13

type builder struct{ *flatbuffers.Builder }

// buildHeader returns all of a file but its data. A flatbuffer's offsets point
// forward, so the data vectors can follow it and never pass through the
// builder: each tensor gets a placeholder, set once the header's size is known.
func buildHeader(items []archive.Item, sizes []int64, outside bool) []byte {
	b := builder{flatbuffers.NewBuilder(0)}
	b.Prep(alignment, 0) // makes the finished size a multiple of it
	n := len(items)
	names, tensors, operators, placeholders := make([]ref, n), make([]ref, n), make([]ref, n), make([]ref, n)
	needsDraft := outside
	for i, item := range items {
		names[i] = b.CreateString(item.Name)
		tensors[i], placeholders[i] = b.tensor(names[i], item, sizes[i], outside)
		operators[i] = b.constOperator(names[i])
		needsDraft = needsDraft || typeNumber(item.DType) >= firstDraftType
	}
	// Upstream's reader takes every list to be present, and looks for the name "main".
	main := b.CreateString("main")
	block := b.table([]ref{
		blockName: main, blockOperators: b.list(operators...), blockTensors: b.list(tensors...),
		blockInputs: b.list(), blockOutputs: b.list(names...), blockShapes: b.list(),
	})
	region := b.table([]ref{regionName: main, regionBlocks: b.list(block)})
	root := b.table([]ref{graphVersion: b.version(needsDraft), graphRegions: b.list(region)})
	b.FinishWithFileIdentifier(root, []byte(identifier))

	header := b.FinishedBytes()
	next := int64(len(header))
	for i, placeholder := range placeholders {
		at, data := len(header)-int(placeholder), next+prefixSize
		if outside {
			flatbuffers.WriteInt64(header[at:], data)
		} else {
			flatbuffers.WriteUint32(header[at:], uint32(data-4-int64(at)))
		}
		next = data + padded(sizes[i])
	}
	return header
}

func (b builder) list(elements ...ref) ref { return b.CreateVectorOfTables(elements) }

// table builds a table whose fields are all references.
func (b builder) table(fields []ref) ref {
	b.StartObject(len(fields))
	for field, to := range fields {
		b.PrependUOffsetTSlot(field, to, 0)
	}
	return b.EndObject()
}

// version builds 1.0.0, or the 1.1.0 draft.
func (b builder) version(draft bool) ref {
	var minor int32
	if draft {
		minor = 1
	}
	b.StartObject(versionFields)
	b.PrependInt32Slot(versionMajor, 1, -1)
	b.PrependInt32Slot(versionMinor, minor, -1)
	b.PrependInt32Slot(versionPatch, 0, -1)
	b.PrependBoolSlot(versionDraft, draft, true)
	return b.EndObject()
}

func (b builder) tensor(name ref, item archive.Item, size int64, outside bool) (tensor, placeholder ref) {
	b.StartVector(4, len(item.Shape), 4)
	for _, dim := range slices.Backward(item.Shape) {
		b.PrependInt32(int32(dim))
	}
	shape := b.EndVector(len(item.Shape))

	b.StartObject(tensorFields)
	if outside {
		b.PrependInt64Slot(tensorSize, padded(size), 0)
		b.PrependInt64Slot(tensorOffset, -1, 0)
	} else {
		b.PrependInt32Slot(tensorData, -1, 0)
	}
	placeholder = b.Offset()
	b.PrependUOffsetTSlot(tensorName, name, 0)
	b.PrependUOffsetTSlot(tensorShape, shape, 0)
	b.PrependUint32Slot(tensorType, uint32(typeNumber(item.DType)), 0)
	return b.EndObject(), placeholder
}

func (b builder) constOperator(output ref) ref {
	attribute, inputs, outputs := b.table(nil), b.list(), b.list(output)
	b.StartObject(operatorFields)
	b.PrependUint32Slot(operatorOp, opConst, 0)
	b.PrependUOffsetTSlot(operatorAttribute, attribute, 0)
	b.PrependUOffsetTSlot(operatorInputs, inputs, 0)
	b.PrependUOffsetTSlot(operatorOutputs, outputs, 0)
	b.PrependByteSlot(operatorAttributeType, attributeConst, 0)
	return b.EndObject()
}
