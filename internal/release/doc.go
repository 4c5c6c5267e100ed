// Package release holds only tests, of what a new user meets first: the manual,
// and the cost of importing tensor.
package release
