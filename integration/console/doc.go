// Package console tests the web console and its API against a real etcd, real schedulers and,
// where chromium is on PATH, a real browser.
package console
