// Package historydb opens a history database from a path or URL, with the matching driver and
// connection settings. It is the only package that links the SQL drivers.
//
// Its errors never contain a password, and opening does not connect to a server.
package historydb

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/shardcron/shardcron/history"
)

const supportedFormats = "a SQLite file's path, postgres://user:password@host/database or mysql://user:password@host/database"

const connectTimeout = 10 * time.Second

// driverDSNPattern matches the drivers' native DSN formats, which must not be treated as file names.
var driverDSNPattern = regexp.MustCompile(`@(tcp\(|unix\(|/)|(host|dbname|password)=|(postgres|postgresql|mysql):`)

// Open opens a database for writing and reading. It creates a missing SQLite file.
func Open(target string) (*sql.DB, history.Dialect, error) { return openDatabase(target, true) }

// OpenExisting is like [Open], but returns an error for a missing SQLite file, so that a mistyped path creates nothing.
func OpenExisting(target string) (*sql.DB, history.Dialect, error) {
	return openDatabase(target, false)
}

func openDatabase(target string, create bool) (db *sql.DB, dialect history.Dialect, err error) {
	target = strings.TrimSpace(target)
	scheme, rest, isURL := strings.Cut(target, "://")
	if !isURL {
		scheme, rest, _ = strings.Cut(target, ":")
	}
	switch scheme = strings.ToLower(scheme); {
	case target == "":
		err = errors.New("no target is specified; use " + supportedFormats)
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		dialect = history.Postgres
		db, err = openPostgres("postgres://" + rest)
	case isURL && (scheme == "mysql" || scheme == "mariadb"):
		dialect = history.MySQL
		db, err = openMySQL("mysql://" + rest)
	case scheme == "sqlite" || scheme == "sqlite3" || scheme == "file":
		dialect = history.SQLite
		if rest == "" || strings.Contains(rest, "?") {
			err = errors.New("specify a SQLite file's path, without options")
		} else {
			db, err = openSQLite(rest, create)
		}
	case isURL || driverDSNPattern.MatchString(target):
		err = errors.New("the target's format is not known; use " + supportedFormats)
	default:
		dialect = history.SQLite
		db, err = openSQLite(target, create)
	}
	if err != nil {
		return nil, "", fmt.Errorf("history database: %w", err)
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(4)
	if dialect != history.SQLite {
		db.SetConnMaxLifetime(3 * time.Minute) // sooner than servers and proxies drop idle connections
	}
	return db, dialect, nil
}

// parseURL omits target from its error, since the password may be anywhere in a malformed URL.
func parseURL(target string) (*url.URL, error) {
	u, err := url.Parse(target)
	if err != nil || strings.Contains(u.EscapedPath(), "@") || strings.Contains(target, "#") ||
		u.Path == "" && strings.Contains(u.RawQuery, "@") {
		return nil, errors.New("the URL is malformed; in a password, write / ? # % and space as %2F %3F %23 %25 and %20")
	}
	return u, nil
}
