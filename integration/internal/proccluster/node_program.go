//go:build unix

package proccluster

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/check"
)

// Namespace is the shardcron namespace of every cluster.
const Namespace = "proccluster"

// Spec configures a node process.
type Spec struct {
	// Name is set by [Cluster.StartNode].
	Name      string
	Endpoints []string
	LeaseTTL  time.Duration
	Jobs      []Job
	// Queues have a handler that takes up to 300 ms, and fails a tenth of its calls.
	Queues []Queue

	// Binary replaces the test binary. It must read this Spec from $SHARDCRON_TEST_NODE and implement the I/O of nodeProgram.
	Binary string
	// PoisonPath is where the first run stores its key. Every run with that key kills its process.
	PoisonPath string
	// BufferReports defers reports to the middle of each second, so that writing them delays no start.
	BufferReports bool
}

// Job describes a job whose handler sleeps for RunDuration, and succeeds unless it is cancelled.
type Job struct {
	Name   string
	Shards int
	// Period is a whole number of seconds that divides a minute, or zero if DependsOn is set.
	Period      time.Duration
	DependsOn   string
	RunDuration time.Duration
	MisfireAll  bool
	AtMostOnce  bool
	HasHooks    bool
}

func (j Job) buildJob() shardcron.Job {
	job := shardcron.Job{Name: j.Name, Shards: j.Shards, DependsOn: j.DependsOn}
	if j.Period > 0 {
		job.Cron = fmt.Sprintf("0/%d * * * * ?", j.Period/time.Second)
	}
	if j.MisfireAll {
		job.Misfire = shardcron.MisfireAll
	}
	if j.AtMostOnce {
		job.Delivery = shardcron.AtMostOnce
	}
	return job
}

// NodeStatus is the part of Scheduler.Status that a node reports.
type NodeStatus struct {
	ID            string
	Leader, Ready bool
}

// report is one JSON line on a node's stdout.
type report struct {
	Observation *check.Observation `json:",omitempty"`
	Status      *NodeStatus        `json:",omitempty"`
	// BlockedKey is the key of a run that will block until it is cancelled.
	BlockedKey string `json:",omitempty"`
}

// nodeProgram is the main program of a node process.
type nodeProgram struct {
	spec       Spec
	blockedJob atomic.Pointer[string] // runs of this job block until cancelled

	mu      sync.Mutex
	pending []report
}

func runNode(spec []byte) error {
	var p nodeProgram
	if err := json.Unmarshal(spec, &p.spec); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	observer := &check.Observer{Process: p.spec.Name, Record: func(o check.Observation) { p.sendReport(report{Observation: &o}) }}
	scheduler, err := shardcron.New(shardcron.Config{
		Endpoints: p.spec.Endpoints, Namespace: Namespace, NodeName: p.spec.Name, LeaseTTL: p.spec.LeaseTTL,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)), Listeners: []shardcron.Listener{observer.Listen},
	})
	if err != nil {
		return err
	}
	for _, j := range p.spec.Jobs {
		definition, handler := j.buildJob(), p.newHandler(j)
		if j.HasHooks {
			definition.Before = observer.WrapHandler(handler)
			definition.After = observer.WrapAfterHook(func(ctx context.Context, run shardcron.Run, _ []shardcron.Result) error {
				return handler(ctx, run)
			})
		}
		if err := scheduler.Register(definition, observer.WrapHandler(handler)); err != nil {
			return err
		}
	}
	for _, q := range p.spec.Queues {
		if err := scheduler.RegisterQueue(q.BuildQueue(), observer.WrapHandler(handleTask)); err != nil {
			return err
		}
	}
	go p.readCommands()
	go p.reportStatus(scheduler)
	defer p.flushReports()
	return scheduler.Run(ctx)
}

// readCommands sets blockedJob from each line of stdin, and exits when the test process closes it.
func (p *nodeProgram) readCommands() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		p.blockedJob.Store(new(lines.Text()))
	}
	os.Exit(1)
}

func (p *nodeProgram) reportStatus(scheduler *shardcron.Scheduler) {
	var last NodeStatus
	for {
		if p.spec.BufferReports {
			SleepUntilPhase(time.Second / 2)
			p.flushReports()
		} else {
			time.Sleep(25 * time.Millisecond)
		}
		status := scheduler.Status()
		if current := (NodeStatus{status.NodeID, status.Leader, status.Ready}); current != last {
			last = current
			p.sendReport(report{Status: &current})
		}
	}
}

func (p *nodeProgram) newHandler(j Job) shardcron.Handler {
	return func(ctx context.Context, run shardcron.Run) error {
		p.crashIfPoisoned(run.Key)
		var done <-chan time.Time
		if blocked := p.blockedJob.Load(); blocked != nil && *blocked == j.Name {
			p.sendReport(report{BlockedKey: run.Key})
		} else {
			done = time.After(j.RunDuration)
		}
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *nodeProgram) crashIfPoisoned(key string) {
	if p.spec.PoisonPath == "" {
		return
	}
	_ = os.Symlink(key, p.spec.PoisonPath) // atomic, and only the first succeeds
	if poisonKey, _ := os.Readlink(p.spec.PoisonPath); poisonKey == key {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

// sendReport writes r before it returns, unless BufferReports is set, so that SIGKILL loses no observation.
func (p *nodeProgram) sendReport(r report) {
	p.mu.Lock()
	p.pending = append(p.pending, r)
	p.mu.Unlock()
	if !p.spec.BufferReports {
		p.flushReports()
	}
}

func (p *nodeProgram) flushReports() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.pending {
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			panic(err) // the test process has exited
		}
	}
	p.pending = p.pending[:0]
}

// SleepUntilPhase sleeps until the next time that is phase past a whole second.
func SleepUntilPhase(phase time.Duration) {
	time.Sleep(time.Until(time.Now().Add(-phase).Truncate(time.Second).Add(time.Second + phase)))
}
