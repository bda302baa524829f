// Package testdb creates history databases for tests. It is apart from testutil, so that other tests link no SQL driver.
package testdb

import (
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/internal/cli/historydb"
)

// NewTarget returns the historydb target of an empty database or schema, which is dropped when the test ends. It skips the test
// if no server of dialect is configured.
func NewTarget(t testing.TB, dialect history.Dialect) string {
	if dialect == history.SQLite {
		return filepath.Join(t.TempDir(), "history.db")
	}
	variable := "SHARDCRON_TEST_" + strings.ToUpper(string(dialect))
	server := os.Getenv(variable)
	if server == "" {
		t.Skip(variable + " is not set")
	}
	name := "t_" + strings.ToLower(rand.Text())
	dropStatement := "DROP SCHEMA " + name
	var schemaURL *url.URL
	if dialect == history.Postgres {
		var err error
		schemaURL, err = url.Parse(server)
		require.NoError(t, err)
		options := schemaURL.Query()
		options.Set("search_path", name)
		schemaURL.RawQuery = options.Encode()
		dropStatement += " CASCADE"
	} else {
		dsn, err := mysql.ParseDSN(server)
		require.NoError(t, err)
		schemaURL = &url.URL{Scheme: "mysql", User: url.UserPassword(dsn.User, dsn.Passwd), Host: dsn.Addr, Path: dsn.DBName}
		server, schemaURL.Path = schemaURL.String(), name
	}
	admin, _, err := historydb.Open(server)
	require.NoError(t, err)
	t.Cleanup(func() { admin.Close() })
	execSQL := func(statement string) {
		_, err := admin.Exec(statement)
		require.NoError(t, err, statement)
	}
	execSQL("CREATE SCHEMA " + name)
	t.Cleanup(func() { execSQL(dropStatement) })
	return schemaURL.String()
}
