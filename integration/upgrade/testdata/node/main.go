// Command node is a scheduler process for package upgrade. It is also compiled inside the released
// module, so it may use only that release's public API and Go version.
//
// It implements the I/O of package proccluster: a JSON spec in $SHARDCRON_TEST_NODE, the name of
// a job to block on each line of stdin, and one JSON report on each line of stdout. With the
// arguments ENDPOINT COMMAND, it calls the Client instead; see runClientCommand.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shardcron/shardcron"
)

const namespace = "proccluster"

// nodeSpec and jobSpec mirror proccluster.Spec and proccluster.Job.
type nodeSpec struct {
	Name      string
	Endpoints []string
	LeaseTTL  time.Duration
	Jobs      []jobSpec
}

type jobSpec struct {
	Name, DependsOn                  string
	Shards                           int
	Period, RunDuration              time.Duration
	MisfireAll, AtMostOnce, HasHooks bool
}

type object = map[string]any

type node struct {
	spec       nodeSpec
	callCount  atomic.Int64
	blockedJob atomic.Value
}

func main() {
	if len(os.Args) > 2 {
		exitOnError(runClientCommand(os.Args[1], os.Args[2], os.Args[3:]))
		return
	}
	var n node
	exitOnError(json.Unmarshal([]byte(os.Getenv("SHARDCRON_TEST_NODE")), &n.spec))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	scheduler, err := shardcron.New(shardcron.Config{
		Endpoints: n.spec.Endpoints, Namespace: namespace, NodeName: n.spec.Name, LeaseTTL: n.spec.LeaseTTL,
		Listeners: []shardcron.Listener{n.recordEvent},
	})
	exitOnError(err)
	for _, spec := range n.spec.Jobs {
		exitOnError(n.registerJob(scheduler, spec))
	}
	exitOnError(scheduler.Handle("fail-even-ticks", failEvenTicks))
	go n.readCommands()
	go reportStatus(scheduler)
	exitOnError(scheduler.Run(ctx))
}

func (n *node) registerJob(scheduler *shardcron.Scheduler, spec jobSpec) error {
	after := func(ctx context.Context, run shardcron.Run, results []shardcron.Result) error {
		return n.handleRun(ctx, run, results, spec.RunDuration)
	}
	handler := func(ctx context.Context, run shardcron.Run) error { return after(ctx, run, nil) }
	job := shardcron.Job{Name: spec.Name, Shards: spec.Shards, DependsOn: spec.DependsOn}
	if spec.Period > 0 {
		job.Cron = fmt.Sprintf("0/%d * * * * ?", spec.Period/time.Second)
	}
	if spec.MisfireAll {
		job.Misfire = shardcron.MisfireAll
	}
	if spec.AtMostOnce {
		job.Delivery = shardcron.AtMostOnce
	}
	if spec.HasHooks {
		job.Before, job.After = handler, after
	}
	return scheduler.Register(job, handler)
}

// handleRun sleeps for duration, or until ctx is cancelled if the run's job is blocked.
func (n *node) handleRun(ctx context.Context, run shardcron.Run, results []shardcron.Result, duration time.Duration) error {
	callID := n.callCount.Add(1)
	n.recordObservation("started", object{"call_id": callID, "run": run, "results": results})
	done := time.After(duration)
	if n.blockedJob.Load() == run.Job {
		done = nil
		writeReport("BlockedKey", run.Key)
	}
	select {
	case <-done:
		n.recordObservation("ended", object{"call_id": callID, "outcome": shardcron.Succeeded})
		return nil
	case <-ctx.Done():
		n.recordObservation("ended", object{"call_id": callID, "outcome": shardcron.Failed, "text": context.Cause(ctx).Error()})
		return context.Cause(ctx)
	}
}

func (n *node) recordEvent(event shardcron.Event) {
	if event.Kind != shardcron.RunStarted && (event.Kind != shardcron.RunFinished || event.Outcome != shardcron.Succeeded) {
		n.recordObservation("event", object{"event": event})
	}
}

// recordObservation writes the JSON of a check.Observation.
func (n *node) recordObservation(kind string, fields object) {
	fields["kind"], fields["process"], fields["at"] = kind, n.spec.Name, time.Now()
	writeReport("Observation", fields)
}

// readCommands exits when stdin closes, so that the node does not outlive the test.
func (n *node) readCommands() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		n.blockedJob.Store(lines.Text())
	}
	os.Exit(1)
}

func reportStatus(scheduler *shardcron.Scheduler) {
	for range time.Tick(50 * time.Millisecond) {
		status := scheduler.Status()
		writeReport("Status", object{"ID": status.NodeID, "Leader": status.Leader, "Ready": status.Ready})
	}
}

// writeReport makes one unbuffered Write, which os.File serializes, so SIGKILL loses no completed report.
func writeReport(field string, value any) {
	exitOnError(json.NewEncoder(os.Stdout).Encode(object{field: value}))
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
