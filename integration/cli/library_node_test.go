package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shardcron/shardcron"
)

// startLibraryNode implements "start-library-node JOB...": it runs an in-process node with the named jobs, whose behavior a
// jobs file cannot declare. They fail or block until the file "proceed" exists.
func startLibraryNode(ts *testscript.TestScript, _ bool, names []string) {
	state, proceedPath := getScriptState(ts), ts.MkAbs("proceed")
	nodeCtx, cancel := context.WithCancel(context.Background())
	failUntilProceed := func(context.Context, shardcron.Run) error {
		if _, err := os.Stat(proceedPath); err != nil {
			return errors.New("the database is locked")
		}
		return nil
	}
	blockUntilProceed := func(ctx context.Context, run shardcron.Run) error { // ignores the run's cancellation
		run.SetProgress(3, 8)
		for failUntilProceed(ctx, run) != nil && nodeCtx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		return nil
	}
	succeed := func(context.Context, shardcron.Run) error { return nil }
	scheduler, err := shardcron.New(shardcron.Config{Endpoints: state.etcd.Endpoints(), Namespace: "default", Logger: slog.New(slog.DiscardHandler)})
	ts.Check(err)
	for _, name := range names {
		j, handler := shardcron.Job{Name: name}, shardcron.Handler(failUntilProceed)
		switch name {
		case "hooked":
			j.Cron, j.Shards, j.Before, handler = "* * * * * ?", 16, failUntilProceed, succeed
		case "blocking":
			j.Timeout, handler = time.Second, blockUntilProceed
		case "alternating": // fails at every second minute
			j.Cron = "0 * * * * ? 2020"
			handler = func(ctx context.Context, run shardcron.Run) error {
				if run.Scheduled.Minute()%2 == 1 {
					return nil
				}
				return failUntilProceed(ctx, run)
			}
		}
		ts.Check(scheduler.Register(j, handler))
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := scheduler.Run(nodeCtx); err != nil && nodeCtx.Err() == nil {
			state.t.Errorf("Scheduler.Run: %v", err)
		}
	})
	ts.Defer(func() {
		cancel()
		wg.Wait()
	})
}

// triggerRuns implements "trigger-runs JOB COUNT": it queues COUNT manual runs, and waits for the last.
func triggerRuns(ts *testscript.TestScript, _ bool, args []string) {
	state := getScriptState(ts)
	runCount, err := strconv.Atoi(args[1])
	ts.Check(err)
	client, err := shardcron.NewClient(shardcron.Config{Endpoints: state.etcd.Endpoints(), Namespace: "default"})
	ts.Check(err)
	defer client.Close()
	var ticket shardcron.Ticket
	for range runCount {
		ticket, err = client.Trigger(state.t.Context(), args[0], shardcron.TriggerOptions{})
		ts.Check(err)
	}
	_, err = client.Wait(state.t.Context(), ticket)
	ts.Check(err)
}
