package handlers

import (
	"io"

	"github.com/shardcron/shardcron/job"
)

// NewProgressFilter is for tests that use shardcrontest, which imports this package.
func NewProgressFilter(run job.Run, secrets ...string) (writer io.Writer, flush func()) {
	filter := &progressFilter{output: newOutputWriter(run, secrets)}
	return filter, filter.flush
}
