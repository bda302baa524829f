// Etcd runs an etcd for the example service until Ctrl-C. It keeps its data, so
// you can stop it and start it again to watch the service recover from an outage.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/shardcron/shardcron/embedded"
)

func main() {
	var cfg embedded.Config
	if cache, err := os.UserCacheDir(); err == nil {
		cfg.Dir = filepath.Join(cache, "shardcron", "example-etcd")
	}
	flag.StringVar(&cfg.Dir, "dir", cfg.Dir, "data `directory`; empty for a temporary one")
	flag.StringVar(&cfg.Listen, "listen", "127.0.0.1:2379", "loopback `address` to listen on")
	flag.Parse()
	if err := runEtcd(cfg); err != nil {
		log.Fatal(err)
	}
}

func runEtcd(cfg embedded.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	etcd, err := embedded.Start(cfg)
	if err != nil {
		return err
	}
	fmt.Printf("etcd is listening on %s (-dir %q). Ctrl-C stops it.\n", etcd.Endpoints()[0], cfg.Dir)
	<-ctx.Done()
	return etcd.Close()
}
