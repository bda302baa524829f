package etcd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

const tokenTTL = 2 * time.Second

// startAuthServer starts an etcd with JWT tokens, which expire even while they are in use. See enableAuth for its results.
func startAuthServer(t *testing.T) (*clientv3.Client, shardcron.Config) {
	t.Helper()
	secretFile := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secretFile, []byte("for this test only"), 0o600))
	s := startServer(t, func(c *embed.Config) {
		c.AuthToken = "jwt,sign-method=HS256,priv-key=" + secretFile + ",ttl=" + tokenTTL.String()
		c.BcryptCost = 4 // with this tokenTTL, every client logs in every 2 s
	})
	return enableAuth(t, s.Addr())
}

// enableAuth returns root's client, and the config of a user who has access to one namespace only.
func enableAuth(t testing.TB, endpoint string) (*clientv3.Client, shardcron.Config) {
	t.Helper()
	ctx, anonymous, prefix := t.Context(), testutil.Dial(t, endpoint), testcluster.KeyPrefix
	for _, name := range []string{"root", "app"} {
		_, userErr := anonymous.UserAdd(ctx, name, "password")
		_, roleErr := anonymous.RoleAdd(ctx, name)
		_, grantErr := anonymous.UserGrantRole(ctx, name, name)
		require.NoError(t, errors.Join(userErr, roleErr, grantErr))
	}
	readWrite := clientv3.PermissionType(clientv3.PermReadWrite)
	_, permissionErr := anonymous.RoleGrantPermission(ctx, "app", prefix, clientv3.GetPrefixRangeEnd(prefix), readWrite)
	_, enableErr := anonymous.AuthEnable(ctx)
	require.NoError(t, errors.Join(permissionErr, enableErr))
	return dialEtcd(t, clientv3.Config{Endpoints: []string{endpoint}, Username: "root", Password: "password"}),
		shardcron.Config{Endpoints: []string{endpoint}, Namespace: testcluster.Namespace, Username: "app", Password: "password"}
}

func TestAuth_AllCallsSurviveTokenExpiry(t *testing.T) {
	t.Parallel()
	root, config := startAuthServer(t)
	exerciseCluster(t, root, config, tokenTTL+time.Second)
}

// The test is not parallel, because the load tests of this package can starve a renewal for its whole short TTL.
func TestAuth_KeepsAndRegainsLeaseAcrossTokenExpiry(t *testing.T) {
	root, config := startAuthServer(t)
	config.LeaseTTL = 2 * tokenTTL
	c := testcluster.New(t, root, config, shardcron.Job{Name: "tick", Cron: everySecond}, shardcron.Job{Name: "slow"})
	c.Handler = func(_ context.Context, run shardcron.Run) error {
		if run.Job == "slow" {
			time.Sleep(2 * tokenTTL)
		}
		return nil
	}
	ctx, client, n := t.Context(), c.NewClient(), c.StartNode()
	c.WaitForOwners("tick", n)
	testcluster.RequireManualRun(t, client, "slow") // the wait spans a token expiry
	require.Empty(t, c.FilterEvents(job.NodeLeft))

	_, err := root.RoleAdd(ctx, "another") // any change to users or roles invalidates all tokens
	require.NoError(t, err)
	c.RecordFault(check.LeaseRevoked, n.Name, "its lease is revoked")
	c.RevokeLease(n.Status().NodeID)
	testutil.WaitUntil(t, "the node to join again", func() bool { return len(c.FilterEvents(job.NodeJoined)) > 1 })
	c.WaitForOwners("tick", n)
	c.VerifyInvariants()
}

func TestAuth_RejectedLoginEndsRun(t *testing.T) {
	t.Parallel()
	_, config := startAuthServer(t)
	for expected, misconfigure := range map[error]func(*shardcron.Config){
		rpctypes.ErrAuthFailed:       func(c *shardcron.Config) { c.Password = "mistyped" },
		rpctypes.ErrUserEmpty:        func(c *shardcron.Config) { c.Username, c.Password = "", "" },
		rpctypes.ErrPermissionDenied: func(c *shardcron.Config) { c.Namespace = "other" },
	} {
		invalidConfig := config
		invalidConfig.Logger = testutil.NewLogger(t)
		misconfigure(&invalidConfig)
		scheduler, err := shardcron.New(invalidConfig)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
		require.ErrorIs(t, scheduler.Run(ctx), expected)
		cancel()
	}
}
