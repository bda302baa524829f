package handlers_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
)

// As a subreaper, the test process adopts orphans and never reaps them, like a service that is PID 1 of a container.
func TestScript_DoesNotCountZombiesAsChildren(t *testing.T) {
	require.NoError(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { require.NoError(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	_, err := callKind(t.Context(), t, handlers.Script{Shell: `(while kill -0 $$; do sleep 0.01; done) &`}, job.Run{})
	require.NoError(t, err)
}
