package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/shardcron/shardcron/internal/util/retryutil"
)

// linkFaults holds the faults that are active on a link.
type linkFaults struct {
	requestsBlockedUntil, responsesBlockedUntil, watchesBlockedUntil time.Time
	// Until deletionsDelayedUntil, the deletion of a completed task fails, and is applied after deletionDelay.
	deletionsDelayedUntil time.Time
	deletionDelay         time.Duration
	// areTaskWatchesExempt limits watchesBlockedUntil to the watches of the cluster.
	areTaskWatchesExempt bool
	// Until flakyUntil, each RPC has these probabilities of a fault.
	flakyUntil                                                             time.Time
	requestLossRate, requestDelayRate, responseLossRate, responseDelayRate float64
}

// link is the network between one process and etcd.
type link struct {
	processName string
	etcd        *etcdServer
	// inTransit counts the requests that may outlive their caller.
	inTransit *sync.WaitGroup

	mu      sync.Mutex
	random  *rand.Rand
	latency time.Duration
	faults  linkFaults
	// watchReset is closed to end the open watches.
	watchReset chan struct{}
	leaseID    int64
	// The next transaction that puts a value containing delayPattern is applied after writeDelay.
	delayPattern string
	writeDelay   time.Duration
	// watchStall is how long that transaction blocks the watches.
	watchStall                 time.Duration
	rpcCount                   int
	watchCount, peakWatchCount int
}

func (l *link) updateFaults(update func(*linkFaults)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	update(&l.faults)
}

func (l *link) delayNextWrite(text string, delay time.Duration) { l.stallAtNextWrite(text, delay, 0) }

// stallAtNextWrite is delayNextWrite that also blocks the watches, so that the process learns late what became of the write.
func (l *link) stallAtNextWrite(text string, delay, watchStall time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delayPattern, l.writeDelay, l.watchStall = text, delay, watchStall
}

// takeWriteDelay returns writeDelay once, for the first matching transaction, and otherwise zero.
func (l *link) takeWriteDelay(request *pb.TxnRequest) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.delayPattern == "" || !slices.ContainsFunc(request.Success, func(op *pb.RequestOp) bool {
		return strings.Contains(string(op.GetRequestPut().GetValue()), l.delayPattern)
	}) {
		return 0
	}
	l.delayPattern, l.faults.watchesBlockedUntil = "", maxTime(l.faults.watchesBlockedUntil, time.Now().Add(l.watchStall))
	return l.writeDelay
}

func (l *link) resetWatches() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.watchReset)
	l.watchReset = make(chan struct{})
}

// waitUntil waits for a deadline of linkFaults, which may be extended meanwhile, and reports whether ctx is still live.
func (l *link) waitUntil(ctx context.Context, until func(*linkFaults) time.Time) bool {
	for ctx.Err() == nil {
		l.mu.Lock()
		wait := time.Until(until(&l.faults))
		l.mu.Unlock()
		if wait <= 0 {
			return true
		}
		retryutil.Sleep(ctx, wait)
	}
	return false
}

// requestFaults holds the latency and faults of one RPC.
type requestFaults struct {
	requestLatency, responseLatency                 time.Duration
	isRequestLost, isRequestDelayed, isResponseLost bool
	// failsFast means that the caller gets an error instead of blocking until its context ends.
	failsFast bool
}

func (l *link) drawRequestFaults() requestFaults {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rpcCount++
	r, active := l.random, &l.faults
	f := requestFaults{requestLatency: pickDuration(r, l.latency/4, l.latency), responseLatency: pickDuration(r, l.latency/4, l.latency)}
	if time.Now().Before(active.flakyUntil) {
		f.isRequestLost = drawBool(r, active.requestLossRate)
		f.isRequestDelayed = drawBool(r, active.requestDelayRate)
		f.isResponseLost = drawBool(r, active.responseLossRate)
		f.failsFast = drawBool(r, 0.6)
		if drawBool(r, active.responseDelayRate) {
			f.responseLatency += pickDuration(r, 0, time.Second)
		}
		if f.isRequestDelayed {
			f.requestLatency += pickDuration(r, 0, pickOne(r, 100*time.Millisecond, time.Second, maxRequestDelay))
		}
	}
	return f
}

// maxRequestDelay bounds how late a request is applied.
const maxRequestDelay = 6 * time.Second

// sendRPC applies the link's faults to one RPC. If delay is positive, it fails and is applied after delay.
func sendRPC[T any](ctx context.Context, l *link, delay time.Duration, request func(context.Context) (T, error)) (reply T, err error) {
	if !l.waitUntil(ctx, func(f *linkFaults) time.Time { return f.requestsBlockedUntil }) {
		return reply, ctx.Err()
	}
	f := l.drawRequestFaults()
	if delay > 0 {
		f = requestFaults{isRequestDelayed: true, requestLatency: delay, failsFast: true}
	}
	switch {
	case f.isRequestLost:
	case f.isRequestDelayed:
		l.inTransit.Go(func() {
			time.Sleep(f.requestLatency)
			_, _ = request(context.Background()) // the caller has already failed
		})
	default:
		time.Sleep(f.requestLatency)
		response, err := request(context.Background())
		if !f.isResponseLost && retryutil.Sleep(ctx, f.responseLatency) &&
			l.waitUntil(ctx, func(f *linkFaults) time.Time { return f.responsesBlockedUntil }) {
			return response, err
		}
	}
	if f.failsFast && retryutil.Sleep(ctx, l.latency) {
		return reply, rpctypes.ErrGRPCTimeoutDueToConnectionLost
	}
	<-ctx.Done()
	return reply, ctx.Err()
}
