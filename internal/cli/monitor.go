package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/telemetry"
	"github.com/shardcron/shardcron/telemetry/alert"
)

// monitor serves metrics and sends alerts, if its flags enable them.
type monitor struct {
	address string
	alerts  alertFlags

	routes      http.ServeMux
	registry    *prometheus.Registry
	metrics     *telemetry.Metrics // nil without --metrics-listen
	alertConfig alert.Config
}

func (m *monitor) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&m.address, "metrics-listen", "", "serve Prometheus metrics and probes on this `address` (default: off)")
	m.alerts.addFlags(flags, &m.alertConfig)
}

func (m *monitor) configure(namespace string, log *slog.Logger) (err error) {
	m.registry = prometheus.NewRegistry()
	m.alertConfig.Namespace = namespace
	m.alertConfig.Logger = log
	if m.alertConfig.Channels, err = m.alerts.newChannels(); err == nil && m.address != "" {
		m.metrics, err = telemetry.NewMetrics(telemetry.Config{})
	}
	return err
}

// startForNode monitors scheduler. recorder may be nil.
func (m *monitor) startForNode(ctx context.Context, scheduler *shardcron.Scheduler, recorder *history.Recorder) (stop func(), err error) {
	m.routes.Handle("GET /healthz", telemetry.Health(scheduler))
	m.routes.Handle("GET /readyz", telemetry.Readiness(scheduler))
	if m.metrics != nil {
		m.metrics.Observe(scheduler)
	}
	if recorder != nil {
		m.registry.MustRegister(telemetry.HistoryMetrics(recorder))
	}
	return m.start(ctx, func() (*alert.Watcher, error) { return alert.New(scheduler, m.alertConfig) })
}

// startForCluster monitors the namespace through client, so it also alerts while no node is up.
func (m *monitor) startForCluster(ctx context.Context, client *shardcron.Client) (stop func(), err error) {
	if m.metrics != nil {
		m.metrics.ObserveCluster(client)
	}
	return m.start(ctx, func() (*alert.Watcher, error) { return alert.NewForClient(client, m.alertConfig) })
}

// start sends alerts until ctx is canceled, and serves HTTP until stop is called, so that probes still respond during a drain.
func (m *monitor) start(ctx context.Context, newWatcher func() (*alert.Watcher, error)) (stop func(), err error) {
	var watcher *alert.Watcher
	if len(m.alertConfig.Channels) > 0 {
		if watcher, err = newWatcher(); err != nil {
			return nil, newUsageError("%w", err)
		}
	}
	stopServer := func() {}
	if m.metrics != nil {
		listener, err := listenTCP(m.address, "--metrics-listen")
		if err != nil {
			return nil, err
		}
		m.registry.MustRegister(m.metrics, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		m.routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
		stopServer = startHTTPServer(listener, &m.routes, m.alertConfig.Logger)
		m.alertConfig.Logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	}
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	if watcher != nil {
		wg.Go(func() { watcher.Run(ctx) })
	}
	return func() {
		cancel()
		wg.Wait()
		stopServer()
	}, nil
}

type alertFlags struct {
	webhook, slack, weCom    string
	dingTalk, dingTalkSecret string
	feishu, feishuSecret     string
	email                    alert.EmailConfig
	smtpCAFile               string
}

func (f *alertFlags) addFlags(flags *pflag.FlagSet, config *alert.Config) {
	flags.StringVar(&f.webhook, "alert-webhook", "", "post alerts as JSON to this `URL`")
	flags.StringVar(&f.slack, "alert-slack", "", "send alerts to this Slack webhook `URL`")
	flags.StringVar(&f.weCom, "alert-wecom", "", "send alerts to this WeCom robot `URL`")
	flags.StringVar(&f.dingTalk, "alert-dingtalk", "", "send alerts to this DingTalk robot `URL`")
	flags.StringVar(&f.dingTalkSecret, "alert-dingtalk-secret", "", "the DingTalk robot's signing `secret`")
	flags.StringVar(&f.feishu, "alert-feishu", "", "send alerts to this Feishu or Lark bot `URL`")
	flags.StringVar(&f.feishuSecret, "alert-feishu-secret", "", "the Feishu bot's signing `secret`")
	flags.StringSliceVar(&f.email.To, "alert-email", nil, "email alerts to these `addresses`")
	flags.StringVar(&f.email.Server, "smtp-server", "", "the mail server's `host:port`")
	flags.StringVar(&f.email.From, "smtp-from", "", "the sender's `address`")
	flags.StringVar(&f.email.Username, "smtp-user", "", "the SMTP user `name`")
	flags.StringVar(&f.email.Password, "smtp-password", "", "the SMTP user's `password`")
	flags.StringVar(&f.smtpCAFile, "smtp-ca", "", "verify the mail server with the CA certificates in this PEM `file`, and require TLS")
	flags.StringVar(&config.Link, "alert-link", "", "a `URL` to put in each alert, such as the console's")
	flags.StringVar(&config.Name, "alert-name", "", "the `name` of the alert state in etcd, if other processes alert other channels")
	flags.Int64Var(&config.EtcdQuota, "alert-etcd-quota", 0, "etcd's quota in `bytes`, if etcd does not report it (default 2 GiB)")
	addDurationFlag(flags, &config.Poll, "alert-poll", 15*time.Second, "the interval between alert checks")
}

func (f *alertFlags) newChannels() ([]alert.Channel, error) {
	var channels []alert.Channel
	var errs []error
	addChannel := func(flag string, isSet bool, newChannel func() (alert.Channel, error)) {
		if !isSet {
			return
		}
		channel, err := newChannel()
		if err != nil {
			errs = append(errs, newUsageError("%s: %w", flag, err))
		}
		channels = append(channels, channel)
	}
	addChannel("--alert-webhook", f.webhook != "", func() (alert.Channel, error) { return alert.Webhook(f.webhook, nil) })
	addChannel("--alert-slack", f.slack != "", func() (alert.Channel, error) { return alert.Slack(f.slack) })
	addChannel("--alert-wecom", f.weCom != "", func() (alert.Channel, error) { return alert.WeCom(f.weCom) })
	addChannel("--alert-dingtalk", f.dingTalk+f.dingTalkSecret != "", func() (alert.Channel, error) {
		return alert.DingTalk(f.dingTalk, f.dingTalkSecret)
	})
	addChannel("--alert-feishu", f.feishu+f.feishuSecret != "", func() (alert.Channel, error) { return alert.Feishu(f.feishu, f.feishuSecret) })
	addChannel("--alert-email", len(f.email.To) > 0 || f.email.Server+f.smtpCAFile != "", f.newEmailChannel)
	return channels, errors.Join(errs...)
}

func (f *alertFlags) newEmailChannel() (alert.Channel, error) {
	config := f.email
	if f.smtpCAFile != "" {
		roots, err := loadCertPool(f.smtpCAFile, "--smtp-ca")
		if err != nil {
			return nil, err
		}
		config.TLS = &tls.Config{RootCAs: roots}
		config.RequireTLS = true
	}
	return alert.Email(config)
}
