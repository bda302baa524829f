//go:build unix

package etcd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// startEtcd34 returns the endpoint of an etcd 3.4 that has the given additional flags.
func startEtcd34(t *testing.T, flags ...string) string {
	t.Helper()
	version, err := exec.CommandContext(t.Context(), "etcd", "--version").Output()
	if err != nil || !strings.Contains(string(version), "Version: 3.4.") {
		t.Skip("no etcd 3.4 on PATH; Debian 12 has it as etcd-server")
	}
	dir, err := os.MkdirTemp("", "etcd") //nolint:usetesting // t.TempDir is too long for a socket path
	require.NoError(t, err)
	// Unix sockets, because this release does not report which free port it bound.
	server := exec.CommandContext(t.Context(), "etcd", "--enable-grpc-gateway=false",
		"--listen-client-urls=unix://client:0", "--advertise-client-urls=unix://client:0",
		"--listen-peer-urls=unix://peer:0", "--initial-advertise-peer-urls=unix://peer:0", "--initial-cluster=default=unix://peer:0")
	server.Args = append(server.Args, flags...)
	server.Dir = dir
	server.Stderr = testutil.NewLogBuffer(t, "etcd log")
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // t.Context has killed it
		require.NoError(t, os.RemoveAll(dir))
	})
	return "unix://" + filepath.Join(dir, "client:0")
}

func TestEtcd34_SupportsAllCalls(t *testing.T) {
	t.Parallel()
	endpoint := startEtcd34(t)
	exerciseCluster(t, testutil.Dial(t, endpoint), shardcron.Config{Endpoints: []string{endpoint}}, 0)
}

// Before 3.4.28, etcd rejects a login that carries an expired token.
func TestEtcd34_RecoversFromExpiredToken(t *testing.T) {
	t.Parallel()
	root, config := enableAuth(t, startEtcd34(t, "--auth-token-ttl=1", "--bcrypt-cost=4"))
	config.LeaseTTL = 20 * time.Second // so that the node's token expires between its RPCs
	c := testcluster.New(t, root, config)
	client := c.NewClient()
	c.JoinNode("", nil, shardcron.Job{Name: "j"})
	for range 2 {
		testcluster.RequireManualRun(t, client, "j")
		time.Sleep(3 * time.Second)
	}
	testcluster.RequireManualRun(t, client, "j")
}

func TestEtcd34_ReportsNoQuota(t *testing.T) {
	t.Parallel()
	endpoint := startEtcd34(t)
	client := testcluster.New(t, testutil.Dial(t, endpoint), shardcron.Config{Endpoints: []string{endpoint}}).NewClient()
	space, err := client.Space(t.Context())
	require.NoError(t, err)
	require.Positive(t, space.Size)
	require.Zero(t, space.Quota)
	checkup, err := client.Doctor(t.Context())
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(checkup), "does not report its quota")
}
