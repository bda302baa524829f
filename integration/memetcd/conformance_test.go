package memetcd

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/internal/inprocess"
	"github.com/shardcron/shardcron/internal/inprocess/memetcd"
)

// driver sends generated requests to one server, and formats the responses for comparison.
type driver struct {
	generator
	t      *testing.T
	client *clientv3.Client
}

// newDrivers returns drivers of a real and an in-memory etcd.
func newDrivers(t *testing.T) (expected, actual *driver) {
	newDriver := func(client *clientv3.Client) *driver {
		d := &driver{generator: generator{Rand: rand.New(rand.NewPCG(1, 2))}, t: t, client: client}
		d.grantLease()
		return d
	}
	return newDriver(testutil.StartEtcd(t).Client()), newDriver(inprocess.NewClient(memetcd.NewServer().Connect()))
}

var memberFieldPattern = regexp.MustCompile(`"(cluster_id|member_id|raft_term)":\d+,?`)

// formatResponse leaves out what identifies the server, and numbers the leases in the order of their grants.
func (d *driver) formatResponse(response any, err error) string {
	if err != nil {
		return err.Error()
	}
	encoded, err := json.Marshal(response)
	require.NoError(d.t, err)
	var replacements []string
	for i, id := range d.leaseIDs {
		replacements = append(replacements, fmt.Sprintf(`"lease":%d}`, id), fmt.Sprintf(`"lease":"#%d"}`, i))
	}
	return strings.NewReplacer(append(replacements, ",}", "}")...).Replace(memberFieldPattern.ReplaceAllString(string(encoded), ""))
}

func (d *driver) grantLease() {
	granted, err := d.client.Grant(d.t.Context(), 3600)
	require.NoError(d.t, err)
	d.leaseIDs = append(d.leaseIDs, granted.ID)
}

func (d *driver) sendOp(op clientv3.Op) string {
	response, err := d.client.Do(d.t.Context(), op)
	return d.formatResponse([]any{response.Get(), response.Put(), response.Del(), response.Txn()}, err)
}

// sendRandomRequest returns the response, and the revision after it.
func (d *driver) sendRandomRequest() string {
	var result string
	switch ctx := d.t.Context(); d.IntN(60) {
	case 0:
		_, err := d.client.Revoke(ctx, d.drawLease())
		result = fmt.Sprint(err)
		d.grantLease()
	case 1:
		_, err := d.client.KeepAliveOnce(ctx, d.drawLease())
		result = fmt.Sprint(err)
	case 2:
		_, err := d.client.Compact(ctx, d.drawRevision(), clientv3.WithCompactPhysical())
		result = fmt.Sprint(err)
	default:
		result = d.sendOp(d.drawOp(maxDepth))
	}
	response, err := d.client.Get(d.t.Context(), "a")
	require.NoError(d.t, err)
	d.revision = response.Header.Revision
	return fmt.Sprint(result, " at ", d.revision)
}

func TestServer_AnswersRandomRequestsAsEtcdDoes(t *testing.T) {
	t.Parallel()
	expected, actual := newDrivers(t)
	for i := range 3000 {
		require.Equal(t, expected.sendRandomRequest(), actual.sendRandomRequest(), "request %d", i)
	}
}

func TestServer_AppliesLimitsAsEtcdDoes(t *testing.T) {
	t.Parallel()
	newTxn := func(putCount int, nested ...clientv3.Op) clientv3.Op {
		for i := range putCount {
			nested = append(nested, clientv3.OpPut(fmt.Sprint(putCount, "/", i), ""))
		}
		return clientv3.OpTxn(nil, nested, nil)
	}
	expected, actual := newDrivers(t)
	for i, op := range []clientv3.Op{
		newTxn(128), newTxn(129), newTxn(27, newTxn(100)), newTxn(28, newTxn(100)),
		clientv3.OpPut("a", strings.Repeat("x", 1535<<10)), clientv3.OpPut("a", strings.Repeat("x", 1537<<10)),
		clientv3.OpPut("", ""), clientv3.OpGet(""), clientv3.OpDelete(""),
	} {
		require.Equal(t, expected.sendOp(op), actual.sendOp(op), "operation %d", i)
	}
}

// watchRandomWrites returns the events of a watch that starts at a past revision and continues through new writes.
func (d *driver) watchRandomWrites() (events []string) {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	// Every watch covers lastKey, whose put and deletion end it.
	const lastKey = "c/last"
	sendOps := func() {
		for range 20 {
			d.sendOp(d.drawOp(1))
		}
	}
	d.sendRandomRequest()
	options := append(d.drawOptions(2, clientv3.WithPrevKV(), pickOne(&d.generator, clientv3.WithFilterPut(), clientv3.WithFilterDelete())),
		clientv3.WithRange("d"), clientv3.WithRev(d.drawRevision()))
	responses := d.client.Watch(ctx, d.drawKey(), options...)
	sendOps()
	d.sendOp(clientv3.OpPut(lastKey, ""))
	d.sendOp(clientv3.OpDelete(lastKey))
	for response := range responses {
		if response.Err() != nil {
			return append(events, fmt.Sprint(response.Err(), response.CompactRevision))
		}
		for _, event := range response.Events {
			events = append(events, d.formatResponse(event, nil))
			if string(event.Kv.Key) == lastKey && event.Kv.ModRevision > d.revision {
				return events
			}
		}
	}
	require.FailNow(d.t, "the watch ended before lastKey", "events: %v", events)
	return nil
}

func TestServer_SendsWatchEventsAsEtcdDoes(t *testing.T) {
	t.Parallel()
	expected, actual := newDrivers(t)
	for i := range 30 {
		if i%5 == 4 {
			for _, d := range []*driver{expected, actual} {
				put, err := d.client.Put(t.Context(), "b", "")
				require.NoError(t, err)
				_, err = d.client.Compact(t.Context(), put.Header.Revision-5, clientv3.WithCompactPhysical())
				require.NoError(t, err)
			}
		}
		require.Equal(t, expected.watchRandomWrites(), actual.watchRandomWrites(), "watch %d", i)
	}
}

func TestServer_ExpiresLeaseAfterLastRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, client := t.Context(), inprocess.NewClient(memetcd.NewServer().Connect())
		granted, err := client.Grant(ctx, 10)
		require.NoError(t, err)
		_, err = client.Put(ctx, "key", "", clientv3.WithLease(granted.ID))
		require.NoError(t, err)
		responses := client.Watch(ctx, "key")

		time.Sleep(9 * time.Second)
		_, err = client.KeepAliveOnce(ctx, granted.ID)
		require.NoError(t, err)
		renewedAt := time.Now()
		require.Equal(t, clientv3.EventTypeDelete, (<-responses).Events[0].Type)
		require.Equal(t, 10*time.Second, time.Since(renewedAt))
		_, err = client.KeepAliveOnce(ctx, granted.ID)
		require.ErrorIs(t, err, rpctypes.ErrLeaseNotFound)
	})
}
