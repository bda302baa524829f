package historydb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

func openPostgres(target string) (*sql.DB, error) {
	// net/url rejects a host that is a socket directory, such as %2Fvar%2Frun%2Fpostgresql.
	if _, err := parseURL(strings.NewReplacer("%2F", "-", "%2f", "-").Replace(target)); err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(target)
	if err != nil {
		// The outer error quotes the URL.
		return nil, fmt.Errorf("the PostgreSQL URL has a bad setting: %w", cmp.Or(errors.Unwrap(err), errors.New("check its options")))
	}
	for name := range config.RuntimeParams {
		if lowerName := strings.ToLower(name); strings.HasPrefix(lowerName, "ssl") || strings.HasSuffix(lowerName, "ssl") {
			return nil, fmt.Errorf("the PostgreSQL URL has the unknown option %q; TLS is set with sslmode and sslrootcert", name)
		}
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		// A named prepared statement belongs to one server connection, which a pooler such as PgBouncer changes between transactions.
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return stdlib.OpenDB(*config, stdlib.OptionAfterConnect(setClientEncoding)), nil
}

// setClientEncoding makes a database with a multibyte encoding convert from UTF-8, most of which it would otherwise reject. One
// with a single-byte encoding stores UTF-8 unchanged, and conversion would misread the rows that it already has.
func setClientEncoding(ctx context.Context, conn *pgx.Conn) error {
	if !strings.HasPrefix(conn.PgConn().ParameterStatus("client_encoding"), "EUC_") {
		return nil
	}
	_, err := conn.Exec(ctx, "SET client_encoding = 'UTF8'")
	return err
}
