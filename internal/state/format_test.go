package state

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRequiredFormat_IsTwoForCronsThatFormatOneRejects(t *testing.T) {
	for cron, expected := range map[string]int{
		"0 40 5 * * 1-7": Format2, "CRON_TZ=UTC 0 40 5 * * 1-7 2030": Format2, "0 40 5 * * SUN,1-7": Format2,
		"0 40 5 ? * 1-7": Format1, "CRON_TZ=UTC 40 5 * * 1-7": Format1, "0 40 5 * * FRI#3 2030": Format1, "0 40 5 * * */2": Format1,
	} {
		require.Equal(t, expected, (&Definition{Cron: cron}).RequiredFormat(), cron)
	}
}
