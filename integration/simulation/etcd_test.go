package simulation

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/lease"
	"go.uber.org/zap"

	"github.com/shardcron/shardcron/integration/internal/check"
)

const namespace = "sim"

// etcdServer is an etcd without listeners that records every write.
type etcdServer struct {
	server *etcdserver.EtcdServer
	kv     pb.KVServer
	leases pb.LeaseServer
	stop   func()

	mu     sync.Mutex
	writes []check.Write
	// writerNames holds the process that wrote each revision.
	writerNames map[int64]string
}

// startEtcd calls onWrite for each write as it is committed.
func startEtcd(t *testing.T, maxOps uint, onWrite func(check.Write)) *etcdServer {
	dir, err := os.MkdirTemp("/dev/shm", "shardcron-simulation")
	if err != nil {
		dir = t.TempDir()
	}
	config := embed.NewConfig()
	config.Dir = dir
	config.UnsafeNoFsync = true
	config.MaxTxnOps = maxOps
	config.ListenPeerUrls = nil
	config.ListenClientUrls = nil
	config.EnableGRPCGateway = false
	// Each of etcd's own timers costs real time. The election timeout still allows a lease of 2 s.
	config.TickMs = 250
	config.ElectionMs = 1250
	config.BackendBatchInterval = 10 * time.Second
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	member, err := embed.StartEtcd(config)
	require.NoError(t, err, "start etcd")
	<-member.Server.ReadyNotify()
	s := &etcdServer{
		server: member.Server, kv: v3rpc.NewKVServer(member.Server), leases: v3rpc.NewLeaseServer(member.Server),
		writerNames: map[int64]string{},
	}

	stream := s.server.Watchable().NewWatchStream()
	_, err = stream.Watch(context.Background(), 0, []byte("/"), []byte("0"), 0)
	require.NoError(t, err, "watch etcd")
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for response := range stream.Chan() {
			for _, event := range response.Events {
				write := check.NewWrite(namespace, event.Kv)
				write.At = time.Now()
				s.mu.Lock()
				s.writes = append(s.writes, write)
				s.mu.Unlock()
				onWrite(write)
			}
		}
	})
	s.stop = func() {
		stream.Close()
		watcher.Wait()
		member.Close()
		require.NoError(t, os.RemoveAll(dir))
	}
	return s
}

func (s *etcdServer) recordWriter(revision int64, process string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writerNames[revision] = process
}

func (s *etcdServer) copyRecords() check.Records {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := make([]check.Write, len(s.writes))
	for i, write := range s.writes {
		write.WriterName = s.writerNames[write.Revision]
		writes[i] = write
	}
	return check.Records{Writes: writes}
}

// compact drops all history. It fails only if there is none.
func (s *etcdServer) compact() {
	_, _ = s.kv.Compact(context.Background(), &pb.CompactionRequest{Revision: s.server.KV().Rev()})
}

// renewLeases extends all leases, as an etcd leader election does.
func (s *etcdServer) renewLeases() {
	for _, id := range s.listLeases() {
		_, _ = s.server.LeaseRenew(context.Background(), id) // it may just have expired
	}
}

func (s *etcdServer) listLeases() []lease.LeaseID {
	var ids []lease.LeaseID
	if list, err := s.leases.LeaseLeases(context.Background(), &pb.LeaseLeasesRequest{}); err == nil {
		for _, l := range list.Leases {
			ids = append(ids, lease.LeaseID(l.ID))
		}
	}
	return ids
}
