package testutil

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Direction selects the traffic that [Proxy.Blackhole] blocks.
type Direction uint8

// The directions of traffic through a Proxy.
const (
	ToServer       Direction = 1 << iota // requests
	ToClient                             // responses and watch events
	BothDirections = ToServer | ToClient
)

// Proxy forwards TCP connections from a loopback port and injects network faults. It is safe for
// concurrent use.
type Proxy struct {
	listener net.Listener
	wg       sync.WaitGroup

	mu             sync.Mutex
	changed        *sync.Cond
	target         string // if empty, new connections are closed
	isDisconnected bool
	blocked        Direction
	conns          map[*connPair]bool
}

// connPair is one forwarded connection.
type connPair struct{ client, server net.Conn }

// NewProxy starts a proxy to target, the host:port of a server that the test started.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err, "start proxy")
	return NewProxyWithListener(t, listener, target)
}

// NewProxyWithListener is [NewProxy] on the given listener, which it closes when the test
// ends.
func NewProxyWithListener(t testing.TB, listener net.Listener, target string) *Proxy {
	t.Helper()
	p := &Proxy{listener: listener, target: target, conns: map[*connPair]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.wg.Go(p.acceptConns)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Disconnect()
		p.wg.Wait()
	})
	return p
}

// Addr returns the host:port to dial instead of the target.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Endpoints returns Addr in the form that etcd clients take.
func (p *Proxy) Endpoints() []string { return []string{p.Addr()} }

// Disconnect closes every connection, discarding blocked traffic, and rejects new ones until
// Reconnect.
func (p *Proxy) Disconnect() {
	p.updateState(func() {
		p.isDisconnected = true
		p.closeAllConns()
	})
}

// Blackhole blocks traffic in direction d on all connections. As with TCP retransmission, that
// traffic is delivered after Reconnect, unless Disconnect discards it first.
func (p *Proxy) Blackhole(d Direction) { p.updateState(func() { p.blocked |= d }) }

// Reconnect reverts Disconnect and Blackhole.
func (p *Proxy) Reconnect() { p.updateState(func() { p.isDisconnected, p.blocked = false, 0 }) }

// Retarget closes every connection and forwards new ones to target. An empty target rejects them.
func (p *Proxy) Retarget(target string) {
	p.updateState(func() {
		p.target = target
		p.closeAllConns()
	})
}

func (p *Proxy) updateState(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) closeAllConns() {
	for pair := range p.conns {
		p.closeConn(pair)
	}
}

func (p *Proxy) closeConn(pair *connPair) {
	_ = pair.client.Close()
	_ = pair.server.Close()
	delete(p.conns, pair)
}

func (p *Proxy) acceptConns() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.updateState(func() { p.connect(client) })
	}
}

// connect forwards client to the target, or closes it. The caller holds p.mu.
func (p *Proxy) connect(client net.Conn) {
	if !p.isDisconnected && p.target != "" {
		if server, err := net.Dial("tcp", p.target); err == nil {
			pair := &connPair{client, server}
			p.conns[pair] = true
			p.wg.Go(func() { p.forwardTraffic(pair, ToServer, client, server) })
			p.wg.Go(func() { p.forwardTraffic(pair, ToClient, server, client) })
			return
		}
	}
	_ = client.Close()
}

func (p *Proxy) forwardTraffic(pair *connPair, d Direction, from, to net.Conn) {
	defer p.updateState(func() { p.closeConn(pair) })
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		p.mu.Lock()
		for p.conns[pair] && p.blocked&d != 0 { // a blackhole also delays the close of the other side
			p.changed.Wait()
		}
		p.mu.Unlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
