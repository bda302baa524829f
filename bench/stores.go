package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardcron/shardcron/embedded"
)

// Etcd is the RPC service that runs etcd in a child process.
type Etcd struct{}

// Traffic holds values of etcd's own metrics.
type Traffic struct {
	// Requests counts every message from a client, lease renewals included.
	Requests          float64
	BytesIn, BytesOut float64
	DatabaseBytes     float64
}

func (t Traffic) subtract(earlier Traffic) Traffic {
	return Traffic{t.Requests - earlier.Requests, t.BytesIn - earlier.BytesIn, t.BytesOut - earlier.BytesOut, t.DatabaseBytes}
}

// Start runs etcd in dir, with fsync on, until the process ends.
func (*Etcd) Start(dir string, endpoints *[]string) error {
	server, err := embedded.Start(embedded.Config{Dir: dir})
	if err != nil {
		return err
	}
	*endpoints = server.Endpoints()
	return nil
}

// ReadTraffic fails if a metric is missing, so that a renamed one is not reported as zero.
func (*Etcd) ReadTraffic(_ Empty, t *Traffic) error {
	families, err := prometheus.DefaultGatherer.Gather()
	if err != nil {
		return err
	}
	fieldsByMetric := map[string]*float64{
		"grpc_server_msg_received_total":                &t.Requests,
		"etcd_network_client_grpc_received_bytes_total": &t.BytesIn,
		"etcd_network_client_grpc_sent_bytes_total":     &t.BytesOut,
		"etcd_mvcc_db_total_size_in_bytes":              &t.DatabaseBytes,
	}
	for _, family := range families {
		if field := fieldsByMetric[family.GetName()]; field != nil {
			for _, metric := range family.GetMetric() {
				*field += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
			delete(fieldsByMetric, family.GetName())
		}
	}
	for name := range fieldsByMetric {
		return fmt.Errorf("etcd has no metric %s", name)
	}
	return nil
}

// newPostgresCommand returns a command of Debian's PostgreSQL, which cannot run as root. If it is not
// installed, starting the command fails.
func newPostgresCommand(dir, program string, args ...string) *exec.Cmd {
	paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	if len(paths) == 0 {
		return &exec.Cmd{Err: errors.New("this needs Debian's postgresql package")}
	}
	argv := append([]string{paths[len(paths)-1]}, args...)
	if os.Geteuid() == 0 {
		argv = append([]string{"setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups"}, argv...)
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	return command
}

// startPostgres runs a temporary server in dir, with fsync on, until the cluster closes.
func (c *cluster) startPostgres(dir string) (url string, err error) {
	if os.Geteuid() == 0 {
		if out, err := exec.Command("chown", "postgres", dir).CombinedOutput(); err != nil {
			return "", fmt.Errorf("this needs Debian's postgresql package: %w: %s", err, out)
		}
	}
	initdb := newPostgresCommand(dir, "initdb", "-D", "pg", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return "", fmt.Errorf("initdb: %w: %s", err, out)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	listener.Close() // it only selects a free port
	server := newPostgresCommand(dir, "postgres", "-D", "pg", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "",
		"-c", "shared_buffers=1GB", "-c", "max_wal_size=4GB", "-c", "jit=off")
	if err := server.Start(); err != nil {
		return "", err
	}
	c.cleanups = append(c.cleanups, func() {
		_ = server.Process.Signal(os.Interrupt) // it may have exited
		_ = server.Wait()
	})
	url = fmt.Sprintf("postgres://bench@127.0.0.1:%d/postgres?sslmode=disable", port)
	return url, waitUntil(c.ctx, time.Minute, func(ctx context.Context) (string, error) {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err.Error(), nil
		}
		return "", conn.Close(ctx)
	})
}
