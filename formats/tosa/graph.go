package tosa

import (
	"fmt"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorbuf/tensorbuf/formats/archive"
	"github.com/tensorbuf/tensorbuf/tensor"
)

// graph is what a file says, before its type numbers have a meaning.
type graph struct {
	major, minor uint32
	draft        bool
	constants    []constant
	operators    int // that take inputs

	hasOldConst   bool // an operator that only files with the old type numbers have
	hasNewFeature bool // a field or type number that came after the renumbering

	blocks int            // read so far
	owner  map[string]int // the last block that had a constant of each name
}

type constant struct {
	name    string
	number  uint32 // of its type
	isShape bool   // from a block's list of shapes, which have no type number
	shape   []int
	data    []byte
}

func (c *constant) wrap(err error) error { return fmt.Errorf("constant %q: %w", c.name, err) }

func readGraph(data []byte) (*graph, error) {
	if len(data) < 8 || !flatbuffers.BufferHasIdentifier(data, identifier) {
		return nil, corruptf("no %s identifier at offset 4", identifier)
	}
	w := newWalker(data)
	root := w.tableAt(0)
	at, ok := root.find(graphVersion)
	if !ok {
		w.fail(corruptf("the graph has no version"))
	}
	// Early schemas made their own version the default, so it is absent from their files.
	version := w.tableAt(at)
	g := &graph{
		major: version.uint32(versionMajor),
		minor: version.uint32(versionMinor),
		draft: version.scalar(versionDraft, 1, 1) != 0,
		owner: map[string]int{},
	}
	if g.major > 1 {
		w.fail(fmt.Errorf("%w: TOSA version %d.%d", archive.ErrUnsupported, int32(g.major), int32(g.minor)))
	}
	for region := range root.tables(graphRegions) {
		// Before regions existed, the blocks stood here. Only a block has a third field.
		if g.major == 0 && region.has(blockTensors) {
			g.readBlock(region, "")
			continue
		}
		name := region.string(regionName) + "/"
		for block := range region.tables(regionBlocks) {
			g.readBlock(block, name)
		}
	}
	return g, w.err
}

func (g *graph) readBlock(block table, region string) {
	w := block.w
	g.blocks++
	name := block.string(blockName)
	add := func(c constant) {
		previous := g.owner[c.name]
		g.owner[c.name] = g.blocks
		if previous == g.blocks {
			w.fail(corruptf("block %q has two constants named %q", name, c.name))
		} else if previous != 0 { // names are unique only within a block
			c.name = region + name + "/" + c.name
			w.spend(len(c.name))
		}
		g.constants = append(g.constants, c)
	}

	// Data marks most constants, but an empty one shows only by its operator.
	producer := g.readProducers(block)
	for t := range block.tables(blockTensors) {
		c := constant{name: t.string(tensorName), number: t.uint32(tensorType), data: t.vector(tensorData, 1)}
		if offset := t.scalar(tensorOffset, 8, 0); offset > 1 {
			c.data = w.span(int64(offset), int64(t.scalar(tensorSize, 8, 0)))
			g.hasNewFeature = true
		}
		if !SchemaOld.knows(c.number) && SchemaNew.knows(c.number) {
			g.hasNewFeature = true
		}
		if op := producer[c.name]; len(c.data) > 0 || op == opConst || op == opOldConst {
			c.shape = readShape(t, c.name)
			add(c)
		}
	}
	for s := range block.tables(blockShapes) {
		g.hasNewFeature = true
		c := constant{name: s.string(shapeName), isShape: true, shape: []int{int(int32(s.uint32(shapeRank)))}, data: s.vector(shapeData, 1)}
		if len(c.data) > 0 || producer[c.name] == opConstShape {
			add(c)
		}
	}
}

// readProducers maps the outputs of operators that have no inputs to their operator.
func (g *graph) readProducers(block table) map[string]uint32 {
	producer := map[string]uint32{}
	for operator := range block.tables(blockOperators) {
		if len(operator.vector(operatorInputs, 4)) > 0 {
			g.operators++
			continue
		}
		op := operator.uint32(operatorOp)
		g.hasOldConst = g.hasOldConst || op == opOldConst
		for output := range operator.strings(operatorOutputs) {
			producer[output] = op
		}
	}
	return producer
}

func readShape(t table, name string) []int {
	dims := t.vector(tensorShape, 4)
	if len(dims)/4 > tensor.MaxRank {
		t.w.fail(corruptf("constant %q has %d axes, more than %d", name, len(dims)/4, tensor.MaxRank))
		return nil
	}
	t.w.spend(len(dims))
	shape := make([]int, len(dims)/4)
	for i := range shape {
		shape[i] = int(flatbuffers.GetInt32(dims[4*i:]))
	}
	return shape
}
