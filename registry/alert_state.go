package registry

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// MaxAlertStateBytes bounds the stored state of one alert watcher.
const MaxAlertStateBytes = maxTxnBytes

// UnfencedTerm is the term of an alert watcher that runs outside the cluster. Leadership does not restrict its writes.
const UnfencedTerm = -1

// GetLeaderTerm returns the create revision of the leader key if nodeID holds it, and otherwise zero.
func (s *AdminStore) GetLeaderTerm(ctx context.Context, nodeID string) (int64, error) {
	if _, _, err := s.connect(ctx); err != nil {
		return 0, err
	}
	kvs, err := s.getKeys(ctx, clientv3.OpGet(s.keys.key(leaderKey)))
	if len(kvs) == 0 || string(kvs[0].Value) != nodeID {
		return 0, err
	}
	return kvs[0].CreateRevision, nil
}

// ReadAlertState returns the value that the named watcher last wrote, or nil.
func (s *AdminStore) ReadAlertState(ctx context.Context, name string) ([]byte, error) {
	if _, _, err := s.connect(ctx); err != nil {
		return nil, err
	}
	kvs, err := s.getKeys(ctx, clientv3.OpGet(s.keys.key(alertsDir, name)))
	if len(kvs) == 0 {
		return nil, err
	}
	return kvs[0].Value, nil
}

// WriteAlertState stores the named watcher's state. It fails with [ErrStaleRead] if the leader's term is later than term, so a
// deposed leader cannot overwrite what its successor has read. With no leader it succeeds, for the last node's shutdown.
func (s *AdminStore) WriteAlertState(ctx context.Context, name string, term int64, value []byte) error {
	if len(value) > MaxAlertStateBytes {
		return fmt.Errorf("the alert state is %d bytes long; the limit is %d", len(value), MaxAlertStateBytes)
	}
	var conditions []clientv3.Cmp
	if term != UnfencedTerm {
		conditions = append(conditions, clientv3.Compare(clientv3.CreateRevision(s.keys.key(leaderKey)), "<", term+1))
	}
	_, err := s.commit(ctx, conditions, clientv3.OpPut(s.keys.key(alertsDir, name), string(value)))
	return err
}
