//go:build unix

package testutil

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ReadCPUTime returns the user and system time that this process has used.
func ReadCPUTime(t testing.TB) time.Duration {
	t.Helper()
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
