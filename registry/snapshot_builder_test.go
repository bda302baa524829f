package registry

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

func TestFilterManifestPart_MatchesEscapedNames(t *testing.T) {
	names := []string{"plain", "plain too", `R&D <"a\b">`, "订单\u2028同步"}
	var definitions []state.EncodedDefinition
	for _, name := range names {
		definitions = append(definitions, state.EncodeDefinition(job.Job{Name: name}))
	}
	parts, _ := packManifest(definitions, nil)
	for _, name := range names {
		part, err := decodeManifestPart(filterManifestPart(&mvccpb.KeyValue{Value: []byte(parts[0])}, []string{name}))
		require.NoError(t, err, name)
		require.Len(t, part.Jobs, 1, name)
		require.NotNil(t, part.Jobs[name], name)
	}
}
