package dlpack

import (
	"fmt"
	"structs"
	"unsafe"

	"github.com/tensorbuf/tensorbuf/dtype"
)

// The version of dlpack.h that this file follows.
const majorVersion, minorVersion = 1, 3

// The bits of managedTensor.flags that concern us.
const (
	flagReadOnly = 1 << 0
	flagPadded   = 1 << 2 // Each sub-byte element has a byte to itself.
)

// The values of DLDeviceType that are host memory. The last two are pinned for a GPU.
const (
	deviceCPU      = 1
	deviceCUDAHost = 3
	deviceROCmHost = 11
)

// managedTensor is DLManagedTensorVersioned. Other major versions share only the fields up to flags.
type managedTensor struct {
	_            structs.HostLayout
	major, minor uint32
	_            uintptr // manager_ctx
	deleter      uintptr
	flags        uint64
	dlTensor
}

// dlTensor is DLTensor.
type dlTensor struct {
	_                    structs.HostLayout
	data                 unsafe.Pointer
	deviceType, deviceID int32
	ndim                 int32
	dataType             dataType
	shape, strides       *int64
	byteOffset           uint64
}

// dataType is DLDataType.
type dataType struct {
	_          structs.HostLayout
	code, bits uint8
	lanes      uint16
}

// codes has the DLDataTypeCode of each dtype.
var codes = map[dtype.DType]uint8{
	dtype.I2: 0, dtype.I4: 0, dtype.I8: 0, dtype.I16: 0, dtype.I32: 0, dtype.I64: 0,
	dtype.U2: 1, dtype.U4: 1, dtype.U8: 1, dtype.U16: 1, dtype.U32: 1, dtype.U64: 1,
	dtype.F16: 2, dtype.F32: 2, dtype.F64: 2,
	dtype.BF16: 4,
	dtype.C64:  5, dtype.C128: 5,
	dtype.Bool:     6,
	dtype.F8E4M3FN: 10, dtype.F8E4M3FNUZ: 11, dtype.F8E5M2: 12, dtype.F8E5M2FNUZ: 13, dtype.F8E8M0: 14,
	dtype.F6E2M3: 15, dtype.F6E3M2: 16,
	dtype.F4E2M1: 17,
}

// dtype returns the type of one lane.
func (d dataType) dtype() (dtype.DType, error) {
	for dt, code := range codes {
		if code == d.code && dt.BitSize() == int(d.bits) {
			return dt, nil
		}
	}
	return 0, fmt.Errorf("%w: no dtype has DLPack's type code %d and %d bits", dtype.ErrInvalid, d.code, d.bits)
}

// checkLanes refuses a vector that is not whole bytes, because DLPack does not say how those are packed.
func checkLanes(dt dtype.DType, lanes int) error {
	if lanes < 1 || lanes >= 1<<16 || lanes > 1 && lanes*dt.BitSize()%8 != 0 {
		return fmt.Errorf("%w: %d lanes of %v; there must be 1, or up to 65535 that fill whole bytes",
			dtype.ErrInvalid, lanes, dt)
	}
	return nil
}
