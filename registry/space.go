package registry

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/sharding/status"
)

// GetSpace returns the database size and quota of one member.
func (r *Registry) GetSpace(ctx context.Context) (status.Space, error) {
	connection := r.etcd().ActiveConnection()
	if connection == nil {
		return status.Space{}, errors.New("the etcd client has no connection to ask")
	}
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	// The client's own Status would dial anew for each call.
	response, err := pb.NewMaintenanceClient(connection).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return status.Space{}, rpctypes.Error(err)
	}
	return newSpace(response), nil
}

func newSpace(response *pb.StatusResponse) status.Space {
	return status.Space{
		Size: response.DbSize, InUse: response.DbSizeInUse,
		Quota: max(0, response.DbSizeQuota), Revision: response.Header.Revision,
	}
}

// WasEverCompacted reports whether anyone has compacted etcd's history.
func (r *Registry) WasEverCompacted(ctx context.Context) (bool, error) {
	_, err := r.getKey(ctx, r.keys.key(formatKey), clientv3.WithRev(1))
	if errors.Is(err, rpctypes.ErrCompacted) {
		return true, nil
	}
	return false, err
}

// HasForeignKeys reports whether etcd holds a key outside rootPrefix. It needs permission to read every key.
func (r *Registry) HasForeignKeys(ctx context.Context) (bool, error) {
	for _, bounds := range [][2]string{{"\x00", rootPrefix}, {clientv3.GetPrefixRangeEnd(rootPrefix), "\x00"}} {
		response, err := r.getKey(ctx, bounds[0], clientv3.WithRange(bounds[1]), clientv3.WithCountOnly())
		if err != nil {
			return false, err
		}
		if response.Count > 0 {
			return true, nil
		}
	}
	return false, nil
}

// HasForeignKeys is [Registry.HasForeignKeys].
func (s *AdminStore) HasForeignKeys(ctx context.Context) (bool, error) {
	if _, _, err := s.connect(ctx); err != nil {
		return false, err
	}
	return s.registry.HasForeignKeys(ctx)
}

// FindCompactionBlocker returns why the leader must not compact an etcd with space, or "" if it may.
func FindCompactionBlocker(ctx context.Context, space status.Space, hasForeignKeys func(context.Context) (bool, error)) (string, error) {
	if space.Quota == 0 {
		return "it does not report its quota", nil
	}
	switch isShared, err := hasForeignKeys(ctx); {
	case IsPermanentError(err):
		return "this user may not check it for keys outside /shardcron/", nil
	case isShared:
		return "it holds keys outside /shardcron/", nil
	default:
		return "", err
	}
}

// Compact discards etcd's history before revision, including that of other applications.
func (r *Registry) Compact(ctx context.Context, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, bulkTimeout)
	defer cancel()
	if _, err := r.etcd().Compact(ctx, revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	return nil
}
