package testutil_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// tryPut reports whether a write was acknowledged within a short time.
func tryPut(t *testing.T, client *clientv3.Client, key string) bool {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := client.Put(ctx, key, "")
	return err == nil
}

func hasKey(t *testing.T, client *clientv3.Client, key string) bool {
	t.Helper()
	response, err := client.Get(t.Context(), key)
	require.NoError(t, err)
	return response.Count == 1
}

func TestEtcdServer_RestartKeepsAddressAndData(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	testutil.WaitUntil(t, "a write", func() bool { return tryPut(t, etcd.Client(), "before") })
	etcd.Stop()
	require.False(t, tryPut(t, etcd.Client(), "during"), "a stopped etcd acknowledged a write")
	etcd.Restart()
	require.True(t, hasKey(t, etcd.Client(), "before"))
}

func TestProxy_InjectsAndRevertsFaults(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		apply              func(*testutil.Proxy)
		isRequestDelivered bool
	}{
		"disconnected":      {(*testutil.Proxy).Disconnect, false},
		"requests blocked":  {func(p *testutil.Proxy) { p.Blackhole(testutil.ToServer) }, false},
		"responses blocked": {func(p *testutil.Proxy) { p.Blackhole(testutil.ToClient) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			etcd := testutil.StartEtcd(t)
			proxy := testutil.NewProxy(t, etcd.Endpoints()[0])
			client := testutil.Dial(t, proxy.Addr())
			testutil.WaitUntil(t, "a write", func() bool { return tryPut(t, client, "before") })

			fault.apply(proxy)
			testutil.WaitUntil(t, "the expected delivery of the request", func() bool {
				require.False(t, tryPut(t, client, "during"), "a write was acknowledged")
				return hasKey(t, etcd.Client(), "during") == fault.isRequestDelivered
			})

			proxy.Reconnect()
			testutil.WaitUntil(t, "a write after Reconnect", func() bool { return tryPut(t, client, "after") })
		})
	}
}
