// Package stress holds the tests that span packages: many goroutines on shared
// memory, a tensor of more than 2^32 elements, and the stated limits under a cap
// on memory. Run it also with -race, and with -gcflags=all=-d=checkptr.
package stress
