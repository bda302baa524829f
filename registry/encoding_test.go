package registry

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// readGolden returns a record as the release of format 1 encodes it, with every field set.
func readGolden(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "format1", name+".golden"))
	require.NoError(t, err)
	return strings.TrimSpace(string(data))
}

func reencode[T any](value string) (string, error) {
	record, err := decode[T](&mvccpb.KeyValue{Value: []byte(value)})
	return encode(record), err
}

// A renamed tag, a reordered field or another escape changes the bytes. Definitions and manifests
// are hashed, so nodes of two releases would then disagree about which definition is newest.
func TestEncode_PreservesStoredBytes(t *testing.T) {
	for name, reencodeRecord := range map[string]func(string) (string, error){
		"definition": reencode[state.Definition],
		"plan":       reencode[state.Plan],
		"report":     reencode[state.Report],
		"settings":   reencode[state.Settings],
		"request":    reencode[state.Request],
		"reply":      reencode[state.Reply],
		"node":       reencode[nodeRecord],
		"clock":      reencode[clockRecord],
		"interrupt":  reencode[interruptRecord],
		"manifest":   reencode[manifestPart],
	} {
		t.Run(name, func(t *testing.T) {
			expected := readGolden(t, name)
			actual, err := reencodeRecord(expected)
			require.NoError(t, err)
			require.Equal(t, expected, actual)
		})
	}
}

func TestDigest_MatchesFormat1(t *testing.T) {
	var definition state.Definition
	require.NoError(t, json.Unmarshal([]byte(readGolden(t, "definition")), &definition))
	require.Equal(t, "y93oejywg05a", definition.Digest())
	require.Equal(t, "29w9mxn7ml4gx", state.NewDefinition(job.Job{Name: "minimal"}).Digest())

	_, hash := packManifest([]state.EncodedDefinition{{JSON: json.RawMessage(readGolden(t, "definition"))}}, []string{"a<b"})
	require.Equal(t, "44ad3e5aa1759e8eb22d1338", hash)
}
