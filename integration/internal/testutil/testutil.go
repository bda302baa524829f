// Package testutil holds the fixtures that integration tests share: a real etcd, a fault-injecting TCP
// proxy, a journal of handler calls, polling, certificates, and logs that are shown on failure.
// Servers listen on loopback only, and are stopped when the test ends.
package testutil

import (
	"flag"
	"log"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// WaitTimeout limits each wait in a test. It is long so that tests pass on a loaded machine.
const WaitTimeout = time.Minute

// WaitUntil polls isDone until it is true, and fails the test after [WaitTimeout]. description
// completes the message "timed out waiting for ...".
func WaitUntil(t testing.TB, description string, isDone func() bool) {
	t.Helper()
	deadline := time.Now().Add(WaitTimeout)
	for !isDone() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting for %s", WaitTimeout, description)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// RunWithParallelism runs m with testCount as the default of -parallel. It suits tests that
// wait for ticks and leases, and use little CPU.
func RunWithParallelism(m *testing.M, testCount int) {
	if err := flag.Set("test.parallel", strconv.Itoa(testCount)); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// NewLogger returns a debug-level logger whose output is shown only if the test
// fails. It is safe to use after the test has ended.
func NewLogger(t testing.TB) *slog.Logger {
	t.Helper()
	return slog.New(slog.NewTextHandler(NewLogBuffer(t, "log"), &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// LogBuffer is an io.Writer that is safe for concurrent writes and reads.
type LogBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

// NewLogBuffer returns a buffer that is logged under title if the test fails.
func NewLogBuffer(t testing.TB, title string) *LogBuffer {
	t.Helper()
	log := &LogBuffer{}
	t.Cleanup(func() {
		if text := log.String(); t.Failed() && text != "" {
			t.Logf("%s:\n%s", title, text)
		}
	})
	return log
}

// Write appends p.
func (l *LogBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// String returns all that was written so far.
func (l *LogBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// ScaleBenchmarkSize returns fullSize, or a tenth of it under -short.
func ScaleBenchmarkSize(fullSize int) int {
	if testing.Short() {
		return fullSize / 10
	}
	return fullSize
}
