package view

import "github.com/tensorbuf/tensorbuf/internal/memory"

// Holding calls work, and keeps the buffer of each view that is not nil from being closed
// meanwhile.
func Holding(views []*View, work func() error) error { return holdingRest(nil, views, work) }

// holdingRest keeps each hold in a stack frame of its own, so that no list of them is allocated.
func holdingRest(held *memory.Lifetime, views []*View, work func() error) (err error) {
	for len(views) > 0 && (views[0] == nil || views[0].life == nil || views[0].life == held) {
		views = views[1:]
	}
	if len(views) == 0 {
		return work()
	}
	hold, err := views[0].life.Hold()
	if err != nil {
		return err
	}
	defer hold.Release(&err)
	return holdingRest(views[0].life, views[1:], work)
}
