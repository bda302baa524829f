package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/console"
	"github.com/shardcron/shardcron/internal/cli/historydb"
)

const defaultConsoleAddress = "127.0.0.1:8379"

type consoleFlags struct {
	address, certFile, keyFile string
	token, readOnlyToken       string
}

func (f *consoleFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.address, "listen", defaultConsoleAddress, "the console's `address`")
	flags.StringVar(&f.certFile, "listen-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&f.keyFile, "listen-key", "", "the PEM `file` with the key of --listen-cert")
	flags.StringVar(&f.token, "token", "", "the `token` for full access (default: generated, and printed as a login link)")
	flags.StringVar(&f.readOnlyToken, "read-only-token", "", "a `token` for read-only access")
}

// startServer serves the console. link contains the token only if it was generated, since output is often logged.
func (f *consoleFlags) startServer(config console.Config) (link string, stop func(), err error) {
	config.Token, config.ReadOnlyToken = f.token, f.readOnlyToken
	handler, err := console.New(config)
	if err != nil {
		return "", nil, newUsageError("%w", err)
	}
	pair, err := loadKeyPair(f.certFile, f.keyFile, "--listen-cert and --listen-key")
	if err != nil {
		return "", nil, err
	}
	listener, err := listenTCP(f.address, "--listen")
	if err != nil {
		return "", nil, err
	}
	address := *listener.Addr().(*net.TCPAddr)
	if pair == nil && !address.IP.IsLoopback() {
		config.Logger.Warn("the console is exposed without TLS, so its token can be intercepted; use --listen-cert or a TLS proxy")
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	link = "http://" + address.String() + "/"
	if pair != nil {
		link = "https://" + address.String() + "/"
		tlsConfig := &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.getCertificate(), nil },
			MinVersion:     tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		}
		listener = tls.NewListener(listener, tlsConfig)
	}
	if strings.TrimSpace(f.token) == "" {
		link = handler.LoginLink(link)
	}
	return link, startHTTPServer(listener, handler, config.Logger), nil
}

func (a *app) newConsoleCommand() *cobra.Command {
	var (
		server     consoleFlags
		database   string
		monitoring monitor
	)
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve the web console and its API",
		Long: `Serve the web console and its API for a namespace, without joining it. Every request
needs a token: that of SHARDCRON_TOKEN, or else a new one that is printed as a login link.

With alert flags, it sends alerts for the cluster even while no node is up. Set them
on one console or on all agents, not on both.`,
		Example: `  shardcron console --endpoints etcd:2379 --namespace billing
  SHARDCRON_TOKEN=… SHARDCRON_HISTORY=postgres://… shardcron console --endpoints etcd:2379 \
    --listen :8443 --listen-cert tls.crt --listen-key tls.key`,
		RunE: a.withClient(func(ctx context.Context, client *shardcron.Client, _ []string) error {
			log := a.newLogger(slog.LevelInfo)
			if err := monitoring.configure(a.cluster.namespace, log); err != nil {
				return err
			}
			reader, db, err := a.openHistory(database, historydb.OpenExisting)
			if err != nil {
				return err
			} else if db != nil {
				defer db.Close()
			}
			if _, err := client.Nodes(ctx); err != nil {
				return err
			}
			link, stop, err := server.startServer(console.Config{Client: client, History: reader, Namespace: a.cluster.namespace, Logger: log})
			if err != nil {
				return err
			}
			defer stop()
			stopMonitoring, err := monitoring.startForCluster(ctx, client)
			if err != nil {
				return err
			}
			defer stopMonitoring()
			err = a.printChange(map[string]string{"console": link}, "The console of namespace %q is at %s", a.cluster.namespace, link)
			if err == nil {
				<-ctx.Done()
			}
			return err
		}),
	}
	flags := cmd.Flags()
	server.addFlags(flags)
	addHistoryFlag(flags, &database, "show runs from")
	monitoring.addFlags(flags)
	bindEnvironment(flags)
	return cmd
}

// startHTTPServer serves in the background. stop closes open connections after a second, since event streams never end.
func startHTTPServer(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func()) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped serving HTTP", "address", listener.Addr().String(), "error", err)
		}
	})
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
		wg.Wait()
	}
}

func listenTCP(address, flag string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, newUsageError("%s %q: expected host:port, such as 127.0.0.1:8080", flag, address)
	}
	listener, err := net.Listen("tcp", address)
	return listener, wrapListenError(err, flag)
}

func wrapListenError(err error, flag string) error {
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "listen" {
		return fmt.Errorf("%w\nChoose another address with %s.", opErr, flag)
	}
	return err
}
