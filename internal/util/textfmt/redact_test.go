package textfmt

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRedact_OverlappingAndShortSecrets(t *testing.T) {
	secrets := []string{"abcd", "cdefg", " token\n", "yes", ""}
	require.Equal(t, "*** *** yes ***", Redact("abcd abcdefg yes token", secrets))
}

func TestRedactRange_SecretStartsBeforeRange(t *testing.T) {
	require.Equal(t, "*** end", RedactRange("start password end", []string{"password"}, len("start passwo"), len("start password end")))
}
