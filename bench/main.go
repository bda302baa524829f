// Bench measures shardcron and its peers, and evaluates shardcron's targets against the results of
// the same run. See README.md for the commands.
//
// The program starts copies of itself as nodes and as etcd, and drives them by net/rpc over their
// standard input and output. A copy exits when its input closes, so none outlives a run. Every
// workload gets new processes and an empty store, on loopback.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

func main() {
	if err := runBenchmarks(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runBenchmarks(args []string) error {
	if len(args) == 1 && args[0] == childArgument {
		return serveParent()
	}
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	for _, dir := range []string{o.outputDirectory, cmp.Or(o.profileDirectory, o.outputDirectory)} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	o.memoryLimitMB = cmp.Or(o.memoryLimitMB, machine.MemoryMB/2)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &runner{ctx, o, Results{Command: strings.TrimSpace("go run . " + strings.Join(args, " ")), StartTime: time.Now(), Machine: machine}}
	for _, section := range o.sections {
		section.run(r)
		if err := r.writeFiles(o.outputDirectory); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted; what was measured is in %s", o.outputDirectory)
		}
	}
	fmt.Print(r.renderMarkdown())
	return nil
}
