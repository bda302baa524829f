//go:build unix

package proccluster

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// Etcd is a three-member cluster with etcd's default timeouts and fsync enabled.
type Etcd struct {
	Members []*Member
	// Client has the endpoints of all members.
	Client *clientv3.Client

	t testing.TB
}

func listMemberNames() []string { return []string{"etcd1", "etcd2", "etcd3"} }

// raceClusterSlots limits the clusters that run at once under the race detector, where each takes a fifth of a core when idle.
// With more, members answer too slowly for a node to connect.
var raceClusterSlots = make(chan struct{}, 3)

func isRaceBuild() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// StartEtcd starts the cluster and waits until every member is healthy.
func StartEtcd(t testing.TB) *Etcd {
	t.Helper()
	if isRaceBuild() {
		raceClusterSlots <- struct{}{}
		t.Cleanup(func() { <-raceClusterSlots })
	}
	root, err := os.MkdirTemp("", "etcd") //nolint:usetesting // t.TempDir exceeds the path limit of a Unix socket
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(root)) })
	e := &Etcd{t: t}
	for _, name := range listMemberNames() {
		m := &Member{Name: name, dir: filepath.Join(root, name), log: testutil.NewLogBuffer(t, "log of "+name), clientProxy: testutil.NewProxy(t, "")}
		require.NoError(t, os.Mkdir(m.dir, 0o700))
		m.client = testutil.Dial(t, m.clientProxy.Addr())
		e.Members = append(e.Members, m)
	}
	for _, from := range e.Members {
		for _, to := range e.Members {
			if from != to {
				socket, err := net.Listen("unix", filepath.Join(from.dir, makePeerURL(to.Name).Host))
				require.NoError(t, err)
				proxy := testutil.NewProxyWithListener(t, socket, "")
				from.outbound = append(from.outbound, proxy)
				to.inbound = append(to.inbound, proxy)
			}
		}
	}
	for _, m := range e.Members {
		m.Start(t)
	}
	e.Client = testutil.Dial(t, e.Endpoints()...)
	e.WaitForHealthy()
	return e
}

// Endpoints returns the members' addresses, which restarts do not change.
func (e *Etcd) Endpoints() (endpoints []string) {
	for _, m := range e.Members {
		endpoints = append(endpoints, m.clientProxy.Addr())
	}
	return endpoints
}

// WaitForHealthy waits until every member serves a linearizable read.
func (e *Etcd) WaitForHealthy() {
	e.t.Helper()
	for _, m := range e.Members {
		testutil.WaitUntil(e.t, m.Name+" to be healthy", func() bool {
			ctx, cancel := context.WithTimeout(e.t.Context(), time.Second)
			defer cancel()
			_, err := m.client.Get(ctx, "health")
			return err == nil
		})
	}
}

// IsLeader reports whether a member responds within a second that it is etcd's leader.
func (e *Etcd) IsLeader(m *Member) bool {
	ctx, cancel := context.WithTimeout(e.t.Context(), time.Second)
	defer cancel()
	status, err := pb.NewMaintenanceClient(m.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	return err == nil && status.Leader == status.Header.MemberId
}

// Member is one process of an [Etcd], which can be restarted on the same data directory.
type Member struct {
	*process
	Name string

	dir    string
	log    *testutil.LogBuffer
	client *clientv3.Client // connects to this member only
	// clientProxy keeps one address for clients across restarts.
	clientProxy *testutil.Proxy
	// inbound and outbound carry its traffic from and to each of the other members.
	inbound, outbound []*testutil.Proxy
}

// listenAddresses is written to stdout by a member that has started.
type listenAddresses struct{ Client, Peer string }

// makePeerURL returns a Unix socket path relative to the dialer's working directory, so each pair of
// members has its own proxy although all use the same URL.
func makePeerURL(name string) url.URL { return url.URL{Scheme: "unix", Host: name + ":0"} }

func runMember(spec []byte) error {
	config := embed.NewConfig()
	if err := json.Unmarshal(spec, &config.Name); err != nil {
		return err
	}
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.ListenClientUrls = anyPort
	config.AdvertiseClientUrls = anyPort
	config.ListenPeerUrls = anyPort
	config.AdvertisePeerUrls = []url.URL{makePeerURL(config.Name)}
	var peers []string
	for _, name := range listMemberNames() {
		peers = append(peers, name+"="+new(makePeerURL(name)).String())
	}
	config.InitialCluster = strings.Join(peers, ",")
	config.Dir = "data"
	config.LogLevel = "error"
	config.EnableGRPCGateway = false
	server, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	addresses := listenAddresses{server.Clients[0].Addr().String(), server.Peers[0].Addr().String()}
	if err := json.NewEncoder(os.Stdout).Encode(addresses); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// Start starts the member, and returns once it listens. It does not wait for a quorum.
func (m *Member) Start(t testing.TB) {
	t.Helper()
	listening := make(chan struct{})
	m.process = processConfig[string, listenAddresses]{
		name: m.Name, envName: memberEnvName, dir: m.dir, spec: m.Name, log: m.log,
		onReport: func(addresses listenAddresses) {
			m.retargetProxies(addresses)
			close(listening)
		},
		onExit: func(*os.ProcessState) { m.retargetProxies(listenAddresses{}) },
	}.start(t)
	select {
	case <-listening:
	case <-m.exited:
		t.Fatalf("%s did not start: %v", m.Name, m.cmd.ProcessState)
	}
}

func (m *Member) retargetProxies(addresses listenAddresses) {
	m.clientProxy.Retarget(addresses.Client)
	for _, proxy := range m.inbound {
		proxy.Retarget(addresses.Peer)
	}
}

// Isolate blackholes the member's peer traffic. Clients still reach it.
func (m *Member) Isolate() {
	for _, proxy := range slices.Concat(m.inbound, m.outbound) {
		proxy.Blackhole(testutil.BothDirections)
	}
}

// Reconnect undoes Isolate.
func (m *Member) Reconnect() {
	for _, proxy := range slices.Concat(m.inbound, m.outbound) {
		proxy.Reconnect()
	}
}
