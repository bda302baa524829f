// Package upgrade tests rolling upgrades, rollbacks and the change of format between the last release
// and the working tree, with real processes on a real etcd.
//
// It builds testdata/node twice: against the release, extracted from the repository's history, and
// against the working tree. The tests need Unix signals, and are skipped without git or that commit.
package upgrade
