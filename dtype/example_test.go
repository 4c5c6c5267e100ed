package dtype_test

import (
	"fmt"
	"math"

	"github.com/tensorbuf/tensorbuf/dtype"
)

func Example() {
	pi := dtype.NewFloat16(math.Pi)
	fmt.Printf("%v is %#x, exactly %v\n", pi, pi.Bits(), pi.Float64())
	fmt.Println(dtype.NewFloat8E4M3FN(1e6).Float32(), dtype.NewFloat8E8M0(3.0))
	// Output:
	// 3.14 is 0x4248, exactly 3.140625
	// 448 4
}

func ExampleParse() {
	fmt.Println(dtype.Parse("torch.bfloat16"))
	_, err := dtype.Parse("float")
	fmt.Println(err)
	// Output:
	// BF16 <nil>
	// invalid dtype or option: the name "float" is ambiguous; choose one of F32, F64
}

func ExampleConvertBits() {
	mode, err := dtype.Resolve(dtype.I4, dtype.F32)
	if err != nil {
		panic(err)
	}
	for _, f := range []float32{-2.9, 100} {
		code, fits := dtype.ConvertBits(dtype.I4, dtype.F32, uint64(math.Float32bits(f)), mode)
		fmt.Println(dtype.FormatBits(dtype.I4, code), fits)
	}
	// Output:
	// -2 true
	// 7 false
}
