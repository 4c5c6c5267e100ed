package view

import (
	"github.com/tensorbuf/tensorbuf/dtype"
	"github.com/tensorbuf/tensorbuf/internal/memory"
)

// ScopeOf returns the scope of the first view that has one, which is where a result of them belongs.
// A hold on that view also keeps such a result from being closed.
func ScopeOf(views ...*View) *memory.Scope {
	for _, v := range views {
		if v != nil && v.life.Scope() != nil {
			return v.life.Scope()
		}
	}
	return nil
}

// Enter makes s the scope of v, unless s is nil.
func (v *View) Enter(s *memory.Scope) { v.life = s.Join(v.life) }

// AllocateIn is Allocate with memory.Unzeroed, but from a scope unless that is nil.
func (v *View) AllocateIn(s *memory.Scope, dt dtype.DType) error { return v.borrow(dt, s.Unzeroed) }

// AllocateZerosIn is AllocateIn for zeros.
func (v *View) AllocateZerosIn(s *memory.Scope, dt dtype.DType) error { return v.borrow(dt, s.Zeroed) }

func (v *View) borrow(dt dtype.DType, lend func(size int) ([]byte, *memory.Lifetime, error)) error {
	var life *memory.Lifetime
	err := v.Allocate(dt, func(size int) (data []byte, err error) {
		data, life, err = lend(size)
		return data, err
	})
	v.life = life
	return err
}

// AllocateTemporary is Allocate from the free lists, for use inside one call. The caller releases the block.
func (v *View) AllocateTemporary(dt dtype.DType) (b *memory.Block, err error) {
	err = v.Allocate(dt, func(size int) ([]byte, error) {
		if b, err = memory.TakeBlock(size); err != nil {
			return nil, err
		}
		return b.Bytes, nil
	})
	return b, err
}
