package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tensorbuf/tensorbuf/formats/archive"
)

// matching returns the names that any of the patterns chooses. A pattern that
// is a name, as stored or as displayed, chooses that alone. Any other is a glob.
func matching(entries []archive.Entry, flag string, patterns []string) (map[string]bool, error) {
	// A slash is an ordinary character in a name, but a wildcard of package path stops at one.
	unslash := strings.NewReplacer("/", "\x00").Replace
	chosen := map[string]bool{}
	for _, pattern := range patterns {
		if i := slices.IndexFunc(entries, func(e archive.Entry) bool { return e.Name == pattern || display(e.Name) == pattern }); i >= 0 {
			chosen[entries[i].Name] = true
			continue
		}
		found := false
		for _, e := range entries {
			match, err := path.Match(unslash(pattern), unslash(e.Name))
			if err != nil {
				return nil, fmt.Errorf("%s %q: %w", flag, pattern, err)
			}
			if match {
				chosen[e.Name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%s %q matches no tensor; a glob must cover the whole name, and info lists the names", flag, pattern)
		}
	}
	return chosen, nil
}

func byName(entries []archive.Entry) map[string]archive.Entry {
	index := make(map[string]archive.Entry, len(entries))
	for _, e := range entries {
		index[e.Name] = e
	}
	return index
}

// inTensor adds a tensor's name to an error, if there is one.
func inTensor(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("tensor %q: %w", name, err)
}
