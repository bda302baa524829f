// Service is an HTTP service with a sharded job inside. Start an etcd, then the
// service in as many other terminals as you like:
//
//	go run ./examples/service/etcd
//	go run ./examples/service
//
// Stop an instance with Ctrl-C, and it finishes its runs and hands its shards
// over. Kill it with "kill -9" and the process id that it prints, and the others
// take over once its lease has expired, rerunning what it left unfinished.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/shardcron/shardcron"
)

func main() {
	endpoints := flag.String("etcd", "127.0.0.1:2379", "etcd `endpoints`, separated by commas")
	address := flag.String("http", "127.0.0.1:0", "`address` to serve on; port 0 picks a free one")
	name := flag.String("name", fmt.Sprint("service-", os.Getpid()), "`name` of this instance")
	flag.Parse()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the drain
	err = serve(ctx, listener, shardcron.Config{
		Endpoints: strings.Split(*endpoints, ","),
		Namespace: "example",
		NodeName:  *name,
		Logger:    slog.Default(),
	})
	if err != nil {
		log.Fatal(err)
	}
}

// serve runs the scheduler and the HTTP server until ctx ends or either fails.
func serve(ctx context.Context, listener net.Listener, cfg shardcron.Config) error {
	scheduler, err := shardcron.New(cfg)
	if err != nil {
		return err
	}
	err = scheduler.Register(shardcron.Job{
		Name:        "settle",
		Cron:        "0/5 * * * * ?",
		Shards:      6,
		ShardParams: "0=Beijing,1=Shanghai,2=Guangzhou,3=Shenzhen,4=Chengdu,5=Wuhan",
	}, newBillingHandler(cfg.Logger))
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{Handler: newRouter(scheduler), ReadHeaderTimeout: 10 * time.Second}
	serveErrs := make(chan error, 1)
	go func() {
		serveErrs <- server.Serve(listener)
		cancel()
	}()
	cfg.Logger.Info("serving", "url", "http://"+listener.Addr().String(), "pid", os.Getpid())

	// The HTTP server stops after the drain, so that it can report the status until then.
	runErr := scheduler.Run(ctx)
	shutdownCtx, cancelShutdown := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancelShutdown()
	shutdownErr := server.Shutdown(shutdownCtx)
	if err := <-serveErrs; !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(runErr, err)
	}
	return errors.Join(runErr, shutdownErr)
}

// newBillingHandler simulates work that is slow enough to be killed in progress.
func newBillingHandler(logger *slog.Logger) shardcron.Handler {
	return func(ctx context.Context, run shardcron.Run) error {
		logger := logger.With("city", run.ShardParam, "tick", run.Scheduled.Local().Format(time.TimeOnly))
		// A recovered run may have been started before. Real work would store
		// run.Key with its result, and do nothing if the key is there already.
		logger.Info("settling", "recovered", run.Recovered, "missed", run.Missed)
		select {
		case <-time.After(2 * time.Second):
			logger.Info("settled")
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func newRouter(scheduler *shardcron.Scheduler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(scheduler.Status()) // fails only if the client has disconnected
	})
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if !scheduler.Status().Ready {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return mux
}
