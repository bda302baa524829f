package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron"
)

// keySampleInterval is not a divisor of a second, so that samples fall on every phase of the ticks.
const keySampleInterval = 130 * time.Millisecond

// failEverySecondRun alternates by shard and by tick, so that no two neighboring runs both fail.
func failEverySecondRun(_ context.Context, run shardcron.Run) error {
	if (run.Scheduled.Unix()+int64(run.Shard))%2 == 0 {
		return fmt.Errorf("the benchmark fails the run %s", run.Key)
	}
	return nil
}

// KeyUsage is the number of keys under one prefix, and the size of those keys and their values.
type KeyUsage struct{ PeakCount, PeakBytes, FinalCount, FinalBytes int }

// FailureUsage is what the failure records of a workload occupy in etcd.
type FailureUsage struct {
	Outbox, Ledgers KeyUsage
	// UnresolvedCount is what ListFailures reports at the end. It includes the warm-up.
	UnresolvedCount int64
}

func (u *KeyUsage) addSample(ctx context.Context, etcd *clientv3.Client, directory string) error {
	response, err := etcd.Get(ctx, "/shardcron/"+namespace+"/cluster/"+directory, clientv3.WithPrefix())
	if err != nil {
		return err
	}
	u.FinalCount, u.FinalBytes = len(response.Kvs), 0
	for _, kv := range response.Kvs {
		u.FinalBytes += len(kv.Key) + len(kv.Value)
	}
	u.PeakCount, u.PeakBytes = max(u.PeakCount, u.FinalCount), max(u.PeakBytes, u.FinalBytes)
	return nil
}

// measureFailures is measureWindow with samples of the failure records.
func (c *cluster) measureFailures(m *Measurement, seconds int) error {
	etcd, err := dialEtcd(c.config.EtcdEndpoints)
	if err != nil {
		return err
	}
	defer etcd.Close()
	usage, measured := &FailureUsage{}, make(chan error, 1)
	go func() { measured <- c.measureWindow(m, seconds) }()
	for isMeasuring := true; isMeasuring; {
		select {
		case windowErr := <-measured:
			err, isMeasuring = errors.Join(err, windowErr), false
		case <-time.After(keySampleInterval):
		}
		if err == nil {
			err = errors.Join(usage.Outbox.addSample(c.ctx, etcd, "outbox/"), usage.Ledgers.addSample(c.ctx, etcd, "ledgers/"))
		}
	}
	if err != nil {
		return err
	}
	client, err := shardcron.NewClient(shardcron.Config{Etcd: etcd, Namespace: namespace})
	if err != nil {
		return err
	}
	defer client.Close()
	page, err := client.ListFailures(c.ctx, shardcron.ListFailuresOptions{Limit: 1})
	if err == nil && usage.Outbox.PeakCount+usage.Ledgers.PeakCount == 0 {
		err = errors.New("no key was found under cluster/outbox/ or cluster/ledgers/")
	}
	usage.UnresolvedCount, m.FailureUsage = page.Unresolved, usage
	return err
}

func (u KeyUsage) formatText() string {
	return fmt.Sprintf("peak %d keys and %s B; final %d and %s B", u.PeakCount, formatCount(u.PeakBytes), u.FinalCount, formatCount(u.FinalBytes))
}

// toCells returns empty cells if u is nil.
func (u *FailureUsage) toCells() row {
	var outbox, ledgers, unresolved string
	if u != nil {
		outbox, ledgers, unresolved = u.Outbox.formatText(), u.Ledgers.formatText(), formatCount(int(u.UnresolvedCount))
	}
	return row{{"outbox", outbox}, {"ledgers", ledgers}, {"unresolved runs", unresolved}}
}
