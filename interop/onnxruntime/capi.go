package onnxruntime

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/tensor"
)

// function is the position of a member of struct OrtApi, in onnxruntime_c_api.h.
// New versions only append to it.
type function int

const (
	getErrorMessage        function = 2
	createEnv              function = 3
	disableTelemetry       function = 6 // DisableTelemetryEvents
	createSession          function = 7
	createSessionFromArray function = 8
	runSession             function = 9 // Run
	createSessionOptions   function = 10
	setOptimizedModelPath  function = 11 // SetOptimizedModelFilePath
	setExecutionMode       function = 13 // SetSessionExecutionMode
	enableProfiling        function = 14
	enableMemPattern       function = 16
	disableMemPattern      function = 17
	enableArena            function = 18 // EnableCpuMemArena
	disableArena           function = 19 // DisableCpuMemArena
	setLogSeverity         function = 22 // SetSessionLogSeverityLevel
	setOptimizationLevel   function = 23 // SetSessionGraphOptimizationLevel
	setIntraOpNumThreads   function = 24
	setInterOpNumThreads   function = 25
	getInputCount          function = 30 // SessionGetInputCount, and so on for the other inputs and outputs
	getOutputCount         function = 31
	getInitializerCount    function = 32 // SessionGetOverridableInitializerCount
	getInputTypeInfo       function = 33
	getOutputTypeInfo      function = 34
	getInitializerTypeInfo function = 35 // SessionGetOverridableInitializerTypeInfo
	getInputName           function = 36
	getOutputName          function = 37
	getInitializerName     function = 38 // SessionGetOverridableInitializerName
	createRunOptions       function = 39
	setTerminate           function = 46 // RunOptionsSetTerminate
	unsetTerminate         function = 47 // RunOptionsUnsetTerminate
	createTensor           function = 48 // CreateTensorAsOrtValue
	createTensorWithData   function = 49 // CreateTensorWithDataAsOrtValue
	getTensorMutableData   function = 51
	getStringsLength       function = 53 // GetStringTensorDataLength
	getStrings             function = 54 // GetStringTensorContent
	castToTensorInfo       function = 55 // CastTypeInfoToTensorInfo
	getKind                function = 56 // GetOnnxTypeFromTypeInfo
	getTensorElementType   function = 60
	getDimensionsCount     function = 61
	getDimensions          function = 62
	getSymbolicDimensions  function = 63
	getTensorTypeAndShape  function = 65
	createCPUMemoryInfo    function = 69
	allocatorFree          function = 76
	getDefaultAllocator    function = 78 // GetAllocatorWithDefaultOptions
	getValue               function = 80
	getValueCount          function = 81
	createValue            function = 82
	releaseStatus          function = 93
	releaseSession         function = 95
	releaseValue           function = 96
	releaseRunOptions      function = 97
	releaseTypeInfo        function = 98
	releaseTensorInfo      function = 99 // ReleaseTensorTypeAndShapeInfo
	releaseSessionOptions  function = 100
	castToMapInfo          function = 103 // CastTypeInfoToMapTypeInfo
	castToSequenceInfo     function = 104 // CastTypeInfoToSequenceTypeInfo
	getMapKeyType          function = 105
	getMapValueType        function = 106
	getSequenceElementType function = 107
	endProfiling           function = 110 // SessionEndProfiling
	getMetadata            function = 111 // SessionGetModelMetadata
	getProducerName        function = 112 // ModelMetadataGetProducerName
	getGraphName           function = 113 // ModelMetadataGetGraphName
	getDomain              function = 114 // ModelMetadataGetDomain
	getDescription         function = 115 // ModelMetadataGetDescription
	lookupMetadata         function = 116 // ModelMetadataLookupCustomMetadataMap
	getModelVersion        function = 117 // ModelMetadataGetVersion
	releaseMetadata        function = 118 // ReleaseModelMetadata
	getMetadataKeys        function = 123 // ModelMetadataGetCustomMetadataMapKeys
	overrideDimension      function = 124 // AddFreeDimensionOverrideByName
	getProviders           function = 125 // GetAvailableProviders
	releaseProviders       function = 126 // ReleaseAvailableProviders
	addConfigEntry         function = 130 // AddSessionConfigEntry
	runWithBinding         function = 133
	createIoBinding        function = 134
	releaseIoBinding       function = 135
	bindInput              function = 136
	bindOutput             function = 137
	appendROCm             function = 153 // SessionOptionsAppendExecutionProvider_ROCM
	getGraphDescription    function = 158 // ModelMetadataGetGraphDescription
	addRunConfigEntry      function = 165
	appendTensorRT         function = 170 // SessionOptionsAppendExecutionProvider_TensorRT_V2
	createTensorRTOptions  function = 171
	updateTensorRTOptions  function = 172
	releaseTensorRTOptions function = 174
	hasValue               function = 192
	appendCUDA             function = 204 // SessionOptionsAppendExecutionProvider_CUDA_V2
	createCUDAOptions      function = 205
	updateCUDAOptions      function = 206
	releaseCUDAOptions     function = 208
	appendProvider         function = 216 // SessionOptionsAppendExecutionProvider
	appendCANN             function = 220 // SessionOptionsAppendExecutionProvider_CANN
	createCANNOptions      function = 221 // CreateCANNProviderOptions
	updateCANNOptions      function = 222 // UpdateCANNProviderOptions
	releaseCANNOptions     function = 224 // ReleaseCANNProviderOptions
	registerCustomOps      function = 228 // RegisterCustomOpsLibrary_V2
	appendDNNL             function = 239 // SessionOptionsAppendExecutionProvider_Dnnl
	createDNNLOptions      function = 240 // CreateDnnlProviderOptions
	updateDNNLOptions      function = 241 // UpdateDnnlProviderOptions
	releaseDNNLOptions     function = 243 // ReleaseDnnlProviderOptions
	castToOptionalInfo     function = 250 // CastTypeInfoToOptionalTypeInfo
	getOptionalType        function = 251 // GetOptionalContainedTypeInfo
	resizeString           function = 252 // GetResizedStringTensorElementBuffer
	createROCmOptions      function = 255 // CreateROCMProviderOptions
	updateROCmOptions      function = 256 // UpdateROCMProviderOptions
	releaseROCmOptions     function = 258 // ReleaseROCMProviderOptions
	setLoggingFunction     function = 266 // SetUserLoggingFunction
	appendOpenVINO         function = 275 // SessionOptionsAppendExecutionProvider_OpenVINO_V2
	createAdapter          function = 280 // CreateLoraAdapter
	releaseAdapter         function = 282 // ReleaseLoraAdapter
	addAdapter             function = 283 // RunOptionsAddActiveLoraAdapter
	getShapeReference      function = 414 // GetTensorElementTypeAndShapeDataReference
)

const (
	oldestAPI         = 17
	lastOfOldestAPI   = appendOpenVINO
	adapterAPI        = 20 // the first with addAdapter
	shapeReferenceAPI = 24 // the first with getShapeReference

	logFatalOnly    = 4 // ORT_LOGGING_LEVEL_FATAL
	deviceAllocator = 0 // OrtDeviceAllocator
	defaultMemory   = 0 // OrtMemTypeDefault
	stringElements  = 8 // ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING

	tensorKind, sequenceKind, mapKind, optionalKind = 1, 2, 3, 6 // enum ONNXType
)

// caller makes C calls for one goroutine. It lives on the heap, where nothing
// moves, and is reused, so that arguments and results cost no allocation.
type caller struct {
	*Runtime
	args       [8]uintptr
	results    [3]uintptr
	dims       [tensor.MaxRank]int64
	pins       runtime.Pinner // until done
	runOptions uintptr        // made by the first run
	terminated chan struct{}  // terminate has finished
	inputs     *inputValues
	exchange   exchange // of Session.Run
}

// caller returns a caller, which done gives back.
func (r *Runtime) caller() *caller {
	if c, ok := r.callers.Get().(*caller); ok {
		return c
	}
	c := &caller{Runtime: r, terminated: make(chan struct{}), inputs: new(inputValues)}
	runtime.AddCleanup(c, r.releaseInputs, c.inputs)
	return c
}

func (c *caller) done() {
	c.pins.Unpin()
	c.callers.Put(c)
}

// call returns whatever the function does.
func (c *caller) call(f function, args ...uintptr) uintptr {
	return callC(c.api[f], c.args[:copy(c.args[:], args)])
}

// try calls a function that returns an OrtStatus.
func (c *caller) try(f function, args ...uintptr) error { return c.check(c.call(f, args...)) }

// get calls a function that returns an OrtStatus, and has its result as one more argument.
func (c *caller) get(f function, args ...uintptr) (uintptr, error) {
	n := copy(c.args[:], args)
	c.args[n] = c.result(0)
	err := c.check(callC(c.api[f], c.args[:n+1]))
	return c.results[0], err
}

// getText is get for a function that takes an allocator last, and returns a string from it.
func (c *caller) getText(f function, args ...uintptr) (string, error) {
	text, err := c.get(f, append(args, c.allocator)...)
	if err != nil {
		return "", err
	}
	return c.takeText(text), nil
}

// takeText copies and frees a string from the default allocator.
func (c *caller) takeText(text uintptr) string {
	defer c.free(text)
	return goString(text)
}

// free gives memory back to the default allocator, which cannot fail.
func (c *caller) free(p uintptr) { _ = c.try(allocatorFree, c.allocator, p) }

// result returns the address of a result. It clears it, as C may write only the low half.
func (c *caller) result(i int) uintptr {
	c.results[i] = 0
	return address(c.results[i:])
}

func (c *caller) check(status uintptr) error {
	if status == 0 {
		return nil
	}
	defer c.call(releaseStatus, status)
	return errors.New(goString(c.call(getErrorMessage, status)))
}

// release frees one C object, from any goroutine.
func (r *Runtime) release(f function, object uintptr) { callC(r.api[f], []uintptr{object}) }

// text returns s as a C string, which is valid until done.
func (c *caller) text(s string) uintptr { return pinSlice(&c.pins, cString(s)) }

func cString(s string) []byte { return append([]byte(s), 0) }

// goString copies a C string.
func goString(p uintptr) string {
	if p == 0 {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(foreign(p), n)) != 0 {
		n++
	}
	return string(foreignSlice[byte](p, n))
}

// pin returns the address of Go memory, which stays valid until pins is unpinned.
func pin[T any](pins *runtime.Pinner, p *T) uintptr {
	pins.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

func pinSlice[T any](pins *runtime.Pinner, s []T) uintptr {
	if len(s) == 0 {
		return pin(pins, &nothing) // C is spared a null pointer.
	}
	return pin(pins, &s[0])
}

var nothing uint64

// address returns the address of a slice without pinning it. The slice must be on the heap and
// outlive the call, and C must not keep it.
func address[T any](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }

// foreign turns an address from C into a pointer.
func foreign(p uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&p)) }

func foreignSlice[T any](p uintptr, n int) []T { return unsafe.Slice((*T)(foreign(p)), n) }
