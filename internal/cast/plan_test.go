package cast

import (
	"slices"
	"testing"

	"github.com/tensorbuf/tensorbuf/dtype"
)

func TestPlansHaveRoomForEveryDType(t *testing.T) {
	if last := slices.Max(dtype.All()); int(last) >= dtypes {
		t.Fatalf("%v is number %d: raise the constant dtypes in plan.go", last, last)
	}
}
