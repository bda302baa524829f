package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// Config sets the server's data directory and address. The zero value is a temporary server on a free port.
type Config struct {
	// Dir is the data directory. It is created if missing and kept on Close. Empty means a temporary directory
	// that Close removes.
	Dir string

	// Listen is a loopback address and port, such as "127.0.0.1:2379". Empty
	// means a free port on 127.0.0.1. It may differ from one start to the next.
	Listen string

	// NoFsync makes writes faster by not waiting for the disk. A power failure can then corrupt the data, so it
	// is for tests only.
	NoFsync bool
}

// Server is a running etcd.
type Server struct {
	endpoint string
	close    func() error
}

// Start starts a server and returns once it accepts requests.
func Start(cfg Config) (*Server, error) {
	listener, err := listenOnLoopback(cmp.Or(cfg.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("embedded etcd: %w", err)
	}
	dir, releaseDir, err := lockDataDirectory(cfg.Dir)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded etcd: %w", err), listener.Close())
	}
	member, err := startMember(dir, cfg.NoFsync)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded etcd: Dir %q: %w", dir, err), listener.Close(), releaseDir())
	}

	// Unlike etcd's own listeners, this server has no HTTP endpoints, and Close can cancel its open watches.
	grpcServer := v3rpc.Server(member.Server, nil, nil,
		grpc.WaitForHandlers(true),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	ctx, cancel := context.WithCancel(context.Background())
	var (
		goroutines               sync.WaitGroup
		serveErr, maintenanceErr error
	)
	goroutines.Go(func() {
		if err := grpcServer.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
			serveErr = err
		}
	})
	goroutines.Go(func() { maintenanceErr = runMaintenance(ctx, member.Server) })

	return &Server{
		endpoint: listener.Addr().String(),
		close: sync.OnceValue(func() error {
			cancel()
			grpcServer.Stop()
			goroutines.Wait()
			member.Close()
			if err := errors.Join(serveErr, maintenanceErr, releaseDir()); err != nil {
				return fmt.Errorf("embedded etcd: %w", err)
			}
			return nil
		}),
	}, nil
}

// Endpoints returns the server's address in the form that etcd clients take.
func (s *Server) Endpoints() []string { return []string{s.endpoint} }

// Close stops the server without waiting for its clients, and removes the data directory if it is temporary.
// Later calls return the result of the first.
func (s *Server) Close() error { return s.close() }

func listenOnLoopback(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("Listen %q: must be host:port, such as 127.0.0.1:2379", address)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("Listen %q: the host must be loopback (127.0.0.1, ::1 or localhost), as the server has no authentication", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("Listen %q: %w", address, err)
	}
	return listener, nil
}
