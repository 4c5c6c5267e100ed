package tosa

// identifier follows the root offset of every file.
const identifier = "TOSA"

// The field numbers of each table. Schemas only ever added fields at the end,
// except that the graph held blocks before it held regions.
const (
	graphVersion, graphRegions = 0, 1

	versionMajor, versionMinor, versionPatch, versionDraft, versionFields = 0, 1, 2, 3, 4

	regionName, regionBlocks = 0, 1

	blockName, blockOperators, blockTensors, blockInputs, blockOutputs, blockShapes = 0, 1, 2, 3, 4, 5

	operatorOp, operatorAttributeType, operatorAttribute, operatorInputs, operatorOutputs, operatorFields = 0, 1, 2, 3, 4, 5

	tensorName, tensorShape, tensorType, tensorData, tensorOffset, tensorSize, tensorFields = 0, 1, 2, 3, 7, 8, 9

	shapeName, shapeRank, shapeData = 0, 1, 2
)

// The operators that matter here.
const (
	// opOldConst was CONST until shortly before the types were renumbered.
	// It is now RESIZE, which always has inputs.
	opOldConst = 64
	// opConst occurs with both sets of type numbers.
	opConst      = 67
	opConstShape = 75
	// attributeConst is the member of the attribute union that opConst takes.
	attributeConst = 67
)
