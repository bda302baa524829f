// Package testcluster runs schedulers in the test's process, and records their handler calls and
// events in a [testutil.Journal].
//
// [Cluster.StartNode] and [Cluster.JoinNode] cover the common cases. For any other, call
// [Cluster.NewNode], add jobs with [Node.DeclareJobs], and call [Node.Start].
package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// Namespace is the default of Config.Namespace, and KeyPrefix is the prefix of its etcd keys.
const (
	Namespace = "test"
	KeyPrefix = "/shardcron/" + Namespace + "/"
)

// Cluster is the nodes of one test. Use it only on the test's goroutine.
type Cluster struct {
	*testutil.Journal
	// Config is the base configuration of new nodes and clients.
	Config shardcron.Config
	// Jobs and Handler are what StartNode declares. A nil Handler succeeds immediately.
	Jobs    []shardcron.Job
	Handler shardcron.Handler
	// Log holds the output of all nodes and clients.
	Log *testutil.LogBuffer
	// Etcd is the server that [NewWithEtcd] started, and nil after [New].
	Etcd *testutil.EtcdServer

	t          testing.TB
	etcdClient *clientv3.Client
	nodeCount  int
}

// New returns a cluster without nodes. It reads the stored records through etcdClient.
func New(t testing.TB, etcdClient *clientv3.Client, config shardcron.Config, jobs ...shardcron.Job) *Cluster {
	t.Helper()
	log := testutil.NewLogBuffer(t, "log")
	config.Namespace = cmp.Or(config.Namespace, Namespace)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	return &Cluster{Journal: testutil.NewJournal(t), Config: config, Jobs: jobs, Log: log, t: t, etcdClient: etcdClient}
}

// NewWithEtcd is [New] on an etcd server of the cluster's own. It sets config.Endpoints.
func NewWithEtcd(t testing.TB, config shardcron.Config, jobs ...shardcron.Job) *Cluster {
	t.Helper()
	etcd := testutil.StartEtcd(t)
	config.Endpoints = etcd.Endpoints()
	c := New(t, etcd.Client(), config, jobs...)
	c.Etcd = etcd
	return c
}

// StartNode starts a node with c.Jobs and c.Handler, and does not wait until it is ready.
func (c *Cluster) StartNode() *Node {
	c.t.Helper()
	return c.NewNode("").DeclareJobs(c.Handler, c.Jobs...).Start()
}

// JoinNode starts a node with the given jobs and handler, and waits until it is ready.
func (c *Cluster) JoinNode(name string, handler shardcron.Handler, jobs ...shardcron.Job) *Node {
	c.t.Helper()
	return c.NewNode(name).DeclareJobs(handler, jobs...).Start().WaitUntilReady()
}

// NewClient returns a client with its own connection, which is closed when the test ends.
func (c *Cluster) NewClient() *shardcron.Client {
	c.t.Helper()
	client, err := shardcron.NewClient(c.Config)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { require.NoError(c.t, client.Close()) })
	return client
}

// ReadKeys returns the values under prefix. Both prefix and the keys are relative to the namespace.
func (c *Cluster) ReadKeys(prefix string) map[string]string {
	c.t.Helper()
	root := check.FormatKeyPrefix(c.Config.Namespace)
	response, err := c.etcdClient.Get(c.t.Context(), root+prefix, clientv3.WithPrefix())
	require.NoError(c.t, err)
	values := map[string]string{}
	for _, kv := range response.Kvs {
		values[strings.TrimPrefix(string(kv.Key), root)] = string(kv.Value)
	}
	return values
}

// RevokeLease revokes the lease of the node with the given ID.
func (c *Cluster) RevokeLease(nodeID string) {
	c.t.Helper()
	response, err := c.etcdClient.Get(c.t.Context(), check.FormatKeyPrefix(c.Config.Namespace)+"cluster/nodes/"+nodeID)
	require.NoError(c.t, err)
	require.NotEmpty(c.t, response.Kvs, "key of node %q", nodeID)
	_, err = c.etcdClient.Revoke(c.t.Context(), clientv3.LeaseID(response.Kvs[0].Lease))
	require.NoError(c.t, err)
}

// WaitForOwners waits until every shard of a job has succeeded at a tick that is scheduled after this
// call, on exactly the given nodes.
func (c *Cluster) WaitForOwners(jobName string, nodes ...*Node) {
	c.t.Helper()
	var expected []string
	for _, n := range nodes {
		expected = append(expected, n.Name)
	}
	slices.Sort(expected)
	since := time.Now()
	testutil.WaitUntil(c.t, fmt.Sprint(jobName, " to run on ", expected), func() bool {
		return slices.Equal(expected, slices.Compact(slices.Sorted(slices.Values(c.ListOwners(jobName, since)))))
	})
}

// WaitForLog waits for a log line that contains all of substrings.
func (c *Cluster) WaitForLog(substrings ...string) {
	c.t.Helper()
	testutil.WaitUntil(c.t, fmt.Sprintf("a log line with %q", substrings), func() bool {
		return slices.ContainsFunc(strings.Split(c.Log.String(), "\n"), func(line string) bool {
			return !slices.ContainsFunc(substrings, func(substring string) bool { return !strings.Contains(line, substring) })
		})
	})
}

// VerifyInvariants requires that no invariant is violated, and that every tick up to now is finalized.
func (c *Cluster) VerifyInvariants() {
	c.t.Helper()
	c.Journal.VerifyInvariants(testutil.VerifyOptions{
		Etcd: c.etcdClient, Namespace: c.Config.Namespace, Due: time.Now(), LeaseTTL: cmp.Or(c.Config.LeaseTTL, 10*time.Second),
	})
}

// WaitForReply is [shardcron.Client.Wait], limited to [testutil.WaitTimeout].
func WaitForReply(t testing.TB, client *shardcron.Client, ticket shardcron.Ticket) shardcron.Reply {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testutil.WaitTimeout)
	defer cancel()
	reply, err := client.Wait(ctx, ticket)
	require.NoError(t, err)
	return reply
}

// RequireManualRun triggers a job and requires that every shard succeeds.
func RequireManualRun(t testing.TB, client *shardcron.Client, jobName string) {
	t.Helper()
	ticket, err := client.Trigger(t.Context(), jobName, shardcron.TriggerOptions{})
	require.NoError(t, err)
	reply := WaitForReply(t, client, ticket)
	require.True(t, reply.Succeeded(), "results of job %.40q: %v", jobName, reply.Results)
}
