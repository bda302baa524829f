package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
)

var errClosed = errors.New("the connection is closed: its Client was closed, or its Scheduler's Run has returned")

// Config holds the connection settings of a namespace.
type Config struct {
	Namespace string
	// Client is used if set; otherwise the registry dials its own from the fields below.
	Client             *clientv3.Client
	Endpoints          []string
	TLS                *tls.Config
	Username, Password string
	Logger             *slog.Logger
}

// Registry is one namespace in etcd. It is safe for concurrent use.
type Registry struct {
	config Config
	keys   keyspace
	log    *slog.Logger

	// connectLock is a mutex that can be awaited with a context. It guards ownsClient and closed.
	connectLock        chan struct{}
	ownsClient, closed bool
	connected          atomic.Bool
	// lastSession is the latest that Join returned. Only Join uses it.
	lastSession *Session
	client      atomic.Pointer[clientv3.Client]
	// monitorLoop runs the connectionMonitor of the registry's own client.
	monitorLoop sync.WaitGroup
}

// New returns a registry that has not connected yet.
func New(config Config) *Registry {
	r := &Registry{config: config, keys: newKeyspace(config.Namespace), log: config.Logger, connectLock: make(chan struct{}, 1)}
	r.client.Store(config.Client)
	return r
}

func (r *Registry) etcd() *clientv3.Client { return r.client.Load() }

// connect dials and checks the namespace's format, once. It fails within seconds if etcd is unreachable, and
// can be called again.
func (r *Registry) connect(ctx context.Context) error {
	if r.connected.Load() {
		return nil
	}
	select {
	case r.connectLock <- struct{}{}:
		defer func() { <-r.connectLock }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if r.closed {
		return errClosed
	}
	if r.config.Client == nil && !r.ownsClient {
		client, err := r.dial(ctx)
		if err != nil {
			return r.wrapWithEndpoints(err)
		}
		r.client.Store(client)
		r.ownsClient = true
	}
	_, _, err := r.readFormat(ctx)
	r.connected.Store(err == nil)
	return err
}

// Close closes the connection, if it is the registry's own.
func (r *Registry) Close() {
	r.connectLock <- struct{}{}
	defer func() { <-r.connectLock }()
	r.closed = r.config.Client == nil
	if r.ownsClient {
		r.connected.Store(false)
		r.ownsClient = false
		_ = r.etcd().Close() // it only reports that its context is cancelled
		r.monitorLoop.Wait()
	}
}

func (r *Registry) wrapWithEndpoints(err error) error {
	endpoints := r.config.Endpoints
	if r.config.Client != nil && r.config.Client.ActiveConnection() != nil {
		endpoints = r.config.Client.Endpoints()
	}
	return fmt.Errorf("etcd at %s: %w", strings.Join(endpoints, ","), err)
}
