package registry

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// An unresponsive member is detected after about maxIdleTime + probeInterval + probeTimeout.
const (
	maxIdleTime   = 700 * time.Millisecond
	probeInterval = 200 * time.Millisecond
	probeTimeout  = 500 * time.Millisecond
)

// connectionMonitor closes the connection to a member that has stopped responding while another still responds.
// Its RPCs then fail at once, its watches resume elsewhere, and gRPC leaves it out of the round-robin until it completes
// a new handshake. gRPC's own keepalive takes more than 10 s to do that.
//
// It wraps the transport credentials to see each connection, since a custom dialer would disable gRPC's proxy support.
type connectionMonitor struct {
	credentials.TransportCredentials
	log         *slog.Logger
	connections sync.Map // of *monitoredConnection
}

// newConnectionMonitor selects the credentials as the etcd client does: by the scheme of the first endpoint.
func newConnectionMonitor(endpoint string, tlsConfig *tls.Config, log *slog.Logger) *connectionMonitor {
	m := &connectionMonitor{TransportCredentials: insecure.NewCredentials(), log: log}
	endpoint = strings.ToLower(endpoint)
	requiresTLS := strings.HasPrefix(endpoint, "https://") || strings.HasPrefix(endpoint, "unixs:")
	if requiresTLS || tlsConfig != nil && !strings.HasPrefix(endpoint, "http://") {
		m.TransportCredentials = credentials.NewTLS(tlsConfig)
	}
	return m
}

// Clone returns m, so that gRPC's copies report to the same monitor.
func (m *connectionMonitor) Clone() credentials.TransportCredentials { return m }

// ClientHandshake starts monitoring a connection.
func (m *connectionMonitor) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := m.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, err
	}
	connection := &monitoredConnection{Conn: secured, monitor: m}
	m.connections.Store(connection, nil)
	return connection, info, nil
}

// run probes the members while a connection is idle, until client is closed.
func (m *connectionMonitor) run(client *clientv3.Client) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for retryutil.Sleep(client.Ctx(), probeInterval) {
		if m.hasConnection(func(lastRead time.Time) bool { return time.Since(lastRead) > maxIdleTime }) {
			sent := time.Now()
			// An RPC cannot select its connection. If these miss the idle one, the next iteration tries again.
			for range client.Endpoints() {
				probes.Go(func() { m.probeNextMember(client, sent) })
			}
		}
	}
}

// probeNextMember sends a health check, which a member answers without raft or disk access.
func (m *connectionMonitor) probeNextMember(client *clientv3.Client, sent time.Time) {
	ctx, cancel := context.WithTimeout(client.Ctx(), probeTimeout)
	defer cancel()
	var member peer.Peer
	_, err := grpc_health_v1.NewHealthClient(client.ActiveConnection()).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Peer(&member))
	address, wasSent := member.LocalAddr.(connectionAddress)
	if err == nil || !wasSent || address.connection.lastRead.Load().After(sent) {
		return
	}
	// If no member has responded, the fault is on this side or everywhere, and closing would only abort pending writes.
	if !m.hasConnection(func(lastRead time.Time) bool { return lastRead.After(sent) }) {
		return
	}
	if _, isOpen := m.connections.LoadAndDelete(address.connection); isOpen {
		m.log.Warn("an etcd member does not respond; using the others until it does", "member", member.Addr.String())
		_ = address.connection.Close() // gRPC may have closed it first
	}
}

// hasConnection reports whether the last read of an established connection satisfies matches.
func (m *connectionMonitor) hasConnection(matches func(lastRead time.Time) bool) bool {
	for key := range m.connections.Range {
		if lastRead := key.(*monitoredConnection).lastRead.Load(); lastRead != nil && matches(*lastRead) {
			return true
		}
	}
	return false
}

// monitoredConnection records when it last received data.
type monitoredConnection struct {
	net.Conn
	monitor *connectionMonitor
	// lastRead is nil until the member has begun the HTTP/2 handshake.
	lastRead atomic.Pointer[time.Time]
}

// connectionAddress identifies the connection of an RPC, through [peer.Peer.LocalAddr].
type connectionAddress struct {
	net.Addr
	connection *monitoredConnection
}

func (c *monitoredConnection) LocalAddr() net.Addr { return connectionAddress{c.Conn.LocalAddr(), c} }

func (c *monitoredConnection) Read(buffer []byte) (int, error) {
	byteCount, err := c.Conn.Read(buffer)
	if byteCount > 0 {
		c.lastRead.Store(new(time.Now()))
	}
	return byteCount, err
}

func (c *monitoredConnection) Close() error {
	c.monitor.connections.Delete(c)
	return c.Conn.Close()
}
