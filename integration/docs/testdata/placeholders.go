// Package snippet is the prefix of each Go fragment in the manual. It declares what the reader's program would.
package snippet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/console"
	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/job"
	"github.com/shardcron/shardcron/schedule"
	"github.com/shardcron/shardcron/shardcrontest"
	"github.com/shardcron/shardcron/telemetry"
	"github.com/shardcron/shardcron/telemetry/alert"
)

type Invoice struct{}

type Page interface {
	Exists() bool
	Next() Page
	Token() string
}

var (
	s, scheduler *shardcron.Scheduler
	client       *shardcron.Client
	config       shardcron.Config
	handler      shardcron.Handler
	run          shardcron.Run
	reader       *history.Reader

	c         *cron.Cron
	ctx       context.Context
	db        *sql.DB
	endpoints []string
	err       error
	group     sync.WaitGroup
	invoices  []Invoice
	launch    time.Time
	roots     *x509.CertPool
	t         *testing.T
	token     string

	isPeriodClosed     func(time.Time) bool
	backup             func(context.Context) error
	expireOrder        func(ctx context.Context, orderID string, payload []byte) error
	fetchPageAfter     func(token string) Page
	listUnsentInvoices func(context.Context, shardcron.Run) ([]Invoice, error)
	sendInvoice        func(context.Context, Invoice) error
	sendInvoices       func(context.Context, shardcron.Run, []Invoice) error
	billAccounts       func(ctx context.Context, region string, scheduled time.Time) error
)
