// Package kinds tests dataflow, script and HTTP jobs, and their examples, on a real etcd. Nodes
// that are killed or frozen are real processes: copies of the test binary.
package kinds
