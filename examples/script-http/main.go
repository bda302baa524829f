// Script-http runs a shell line for each of two shards and then calls a web server.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/embedded"
)

func main() {
	if err := runDemo(); err != nil {
		log.Fatal(err)
	}
}

func runDemo() error {
	etcd, err := embedded.Start(embedded.Config{})
	if err != nil {
		return err
	}
	defer etcd.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "got", r.Method, "with the key", r.Header.Get("Idempotency-Key"))
	}))
	defer server.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	// A script's output, or a server's response body, is the run's output.
	printOutput := func(e shardcron.Event) {
		if e.Kind == shardcron.RunFinished {
			fmt.Printf("%s %s: %s", e.Run.Job, e.Outcome, e.Output)
			if e.Run.Job == "notify" {
				stop()
			}
		}
	}
	s, err := shardcron.New(shardcron.Config{Endpoints: etcd.Endpoints(), Namespace: "example", Listeners: []shardcron.Listener{printOutput}})
	if err != nil {
		return err
	}
	script, scriptErr := shardcron.Script{Shell: `echo "settled $SHARDCRON_SHARD_PARAM"`}.Handler()
	request, requestErr := shardcron.HTTP{URL: server.URL + "/settled"}.Handler()
	if err := errors.Join(scriptErr, requestErr); err != nil {
		return err
	}
	if err := errors.Join(
		s.Register(shardcron.Job{Name: "settle", Cron: "@every 2s", Shards: 2, ShardParams: "0=Beijing,1=Shanghai"}, script),
		s.Register(shardcron.Job{Name: "notify", DependsOn: "settle"}, request),
	); err != nil {
		return err
	}
	return s.Run(ctx)
}
