//go:build unix

package history

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/job"
)

// createPostgresDatabase returns the URL of a new database with encoding.
func createPostgresDatabase(t *testing.T, encoding string) *url.URL {
	admin := newTestDatabase(t, history.Postgres)
	name := "t_" + strings.ToLower(rand.Text())
	admin.execSQL("CREATE DATABASE " + name + " TEMPLATE template0 LC_COLLATE 'C' LC_CTYPE 'C' ENCODING '" + encoding + "'")
	t.Cleanup(func() { admin.execSQL("DROP DATABASE " + name + " WITH (FORCE)") })
	target, err := url.Parse(os.Getenv("SHARDCRON_TEST_POSTGRES"))
	require.NoError(t, err)
	target.Path = "/" + name
	return target
}

// startPgBouncer starts a pooler in transaction mode for server, and returns a URL whose host is its socket directory.
func startPgBouncer(t *testing.T, server *url.URL) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		t.Skip(err)
	}
	directory, err := os.MkdirTemp("", "pgbouncer") // unlike t.TempDir, another user can reach it, and it fits a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(directory) })
	require.NoError(t, os.Chmod(directory, 0o777))
	password, _ := server.User.Password()
	config := fmt.Sprintf("[databases]\n* = host=%s port=%s user=%s password='%s'\n[pgbouncer]\nunix_socket_dir = %s\nlisten_port = 6432\n"+
		"auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
		server.Hostname(), server.Port(), server.User.Username(), cmp.Or(password, "unused"), directory)
	if os.Geteuid() == 0 {
		config += "user = nobody\n" // it does not run as root
	}
	configPath := filepath.Join(directory, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(configPath, []byte(config), 0o644))
	cmd := exec.CommandContext(t.Context(), program, configPath)
	cmd.Stderr = testutil.NewLogBuffer(t, "pgbouncer")
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the context kills it
	testutil.WaitUntil(t, "PgBouncer to listen", func() bool {
		conn, err := net.Dial("unix", filepath.Join(directory, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return "postgres://cron@" + url.PathEscape(directory) + ":6432" + server.Path
}

func TestOpen_WorksThroughPgBouncerSocket(t *testing.T) {
	t.Parallel()
	target := startPgBouncer(t, createPostgresDatabase(t, "UTF8"))
	const nodeCount = 4 // more than the pool has server connections
	var migrations sync.WaitGroup
	var databases []*testDatabase
	for range nodeCount {
		database := openTestDatabase(t, target)
		databases = append(databases, database)
		migrations.Go(func() { assert.NoError(t, history.Migrate(t.Context(), database.db, history.Postgres)) })
	}
	migrations.Wait()
	for i, database := range databases {
		start := newStartEvent(fmt.Sprint("node-", i), "settle", i, 0)
		database.recordEvents(start, newFinishEvent(start, job.Succeeded), newMoveEvent("settle", i, 0, "a", "b"))
		require.Len(t, database.listRuns(history.Filter{Job: "settle"}), i+1)
		require.Len(t, database.listMoves(history.Filter{}).Items, i+1)
		database.getGrid("settle", nodeCount)
	}
}

func TestRecorder_StoresTextInEveryPostgresEncoding(t *testing.T) {
	t.Parallel()
	for encoding, expected := range map[string]string{"EUC_CN": `\u5e93\u2400`, "LATIN1": "库␀"} {
		database := openTestDatabase(t, createPostgresDatabase(t, encoding).String())
		finish := newFinishEvent(newStartEvent("a", "结算", 1, 0), job.Failed)
		finish.Reason, finish.Output = "库存不足", "库\x00"
		database.recordEvents(finish, newStartEvent("node-␀", "结算", 2, 0))
		database.requireOutcomes(history.Filter{Job: "结算"}, "running failed")
		actual := database.getRun(database.listRuns(history.Filter{})[1].ID)
		require.Equal(t, finish.Reason, actual.Reason, encoding)
		require.Equal(t, expected, actual.Output, encoding)
	}
}
