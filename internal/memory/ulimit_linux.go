package memory

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ulimit is a resource limit, and the column of /proc/self/statm that counts pages against it.
type ulimit struct{ resource, column int }

// ulimits are those of ulimit -v and ulimit -d.
var ulimits = [...]ulimit{{unix.RLIMIT_AS, 0}, {unix.RLIMIT_DATA, 5}}

func (u ulimit) limit() (size uint64, isSet bool) {
	var limit unix.Rlimit
	err := unix.Getrlimit(u.resource, &limit)
	return limit.Cur, err == nil && limit.Cur < unlimited
}

func hasUlimit() bool {
	for _, u := range ulimits {
		if _, isSet := u.limit(); isSet {
			return true
		}
	}
	return false
}

// spareUnderUlimit returns how many more bytes the process may map.
func spareUnderUlimit() uint64 {
	spare := uint64(unlimited)
	for _, u := range ulimits {
		limit, isSet := u.limit()
		if !isSet {
			continue
		}
		var pages uint64
		statm, _ := os.ReadFile("/proc/self/statm") // Without it, the whole limit is the best guess.
		if columns := strings.Fields(string(statm)); u.column < len(columns) {
			pages, _ = strconv.ParseUint(columns[u.column], 10, 64)
		}
		spare = min(spare, limit-min(limit, pages*uint64(os.Getpagesize())))
	}
	return spare
}

// largestUnderUlimit returns the largest block that fits now, with a margin that keeps that true for a while.
func largestUnderUlimit() uint64 {
	spare := spareUnderUlimit()
	// Small blocks come from the heap that is already there, however little room is left.
	return max(spare-min(spare, arenaBytes+arenaBytes/4+spare/256), largeBytes)
}
