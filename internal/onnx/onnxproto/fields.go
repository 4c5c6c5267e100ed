// Package onnxproto reads and writes the messages of onnx.proto on the wire,
// without copying the bytes that it reads.
package onnxproto

// Fields of ModelProto, and of the small messages that only it holds.
const (
	ModelIRVersion    = 1
	ModelProducer     = 2
	ModelDoc          = 6
	ModelGraph        = 7
	ModelOpset        = 8
	ModelMetadata     = 14
	ModelTrainingInfo = 20
	ModelFunction     = 25

	OpsetVersion           = 2
	TrainingInitialization = 1
	TrainingAlgorithm      = 2
	FunctionNode           = 7
)

// Fields of GraphProto.
const (
	GraphNode              = 1
	GraphName              = 2
	GraphInitializer       = 5
	GraphInput             = 11
	GraphOutput            = 12
	GraphSparseInitializer = 15
)

// Fields of NodeProto.
const (
	NodeInput     = 1
	NodeOutput    = 2
	NodeOp        = 4
	NodeAttribute = 5
	NodeDomain    = 7
)

// Fields of AttributeProto.
const (
	AttributeName      = 1
	AttributeFloat     = 2
	AttributeInt       = 3
	AttributeString    = 4
	AttributeTensor    = 5
	AttributeGraph     = 6
	AttributeFloats    = 7
	AttributeInts      = 8
	AttributeStrings   = 9
	AttributeGraphs    = 11
	AttributeType      = 20
	AttributeReference = 21
	AttributeSparse    = 22
)

// Fields of TensorProto and SparseTensorProto.
const (
	TensorDims     = 1
	TensorType     = 2
	TensorSegment  = 3
	TensorFloats   = 4
	TensorInt32s   = 5
	TensorStrings  = 6
	TensorInt64s   = 7
	TensorName     = 8
	TensorRaw      = 9
	TensorDoubles  = 10
	TensorUint64s  = 11
	TensorExternal = 13
	TensorLocation = 14
	TensorMetadata = 16

	SparseValues = 1
	SparseDims   = 3
)

// LocationExternal is the value of TensorLocation for data in another file.
const LocationExternal = 1

// Fields of StringStringEntryProto.
const pairKey, pairValue = 1, 2
