// Package format tests that this release reads the etcd records and the dumps of earlier ones.
//
// testdata/formatN.jsonl is a namespace that real schedulers wrote during crashes, failures and
// cutovers. The tests load it at its original revisions, read it through the Client, and resume it
// with a scheduler. The sample of a released format must never change. Until the latest format is
// released, this command regenerates its files:
//
//	go test ./integration/format -run Regenerate -args -regenerate
package format
