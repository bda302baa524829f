package admin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/job"
)

func TestStoreJobs_StopsValidationAtErrorLimit(t *testing.T) {
	err := new(Admin).StoreJobs(t.Context(), make([]job.Job, 1000), Create, job.AnyVersion)
	require.ErrorIs(t, err, job.ErrInvalid)
	require.ErrorContains(t, err, "stopped after 10 invalid jobs, with 990 of 1000 not checked")
}
