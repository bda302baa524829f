package history

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// currentFormat is the schema version that this release reads and writes.
const currentFormat = 1

// buildMigration returns the statements that upgrade the schema from version-1 to version. A released migration never changes.
// MySQL cannot roll back DDL, so its statements must be idempotent.
func (d *database) buildMigration(version int64) []string {
	var statements []string
	if version == 1 {
		// Trailing index columns let a second filter be tested without reading the row.
		statements = d.buildCreateTable("shardcron_runs", `
			namespace {name}, at_us BIGINT, id BIGINT, job {name}, shard INTEGER, shards INTEGER,
			tick {text}, trigger_name {name}, cause {name}, node {name}, attempt INTEGER, fence BIGINT,
			missed BIGINT, recovered INTEGER, scheduled_us BIGINT, through_us BIGINT, passed BIGINT,
			due_us BIGINT, took_us BIGINT, outcome {name}, shard_param {text}, reason {text}, output {text},
			tick_hash BIGINT`,
			"namespace, at_us, id",
			"job (namespace, job, at_us, id, shard, tick_hash)",
			"node (namespace, node, at_us, id, job, shard)",
			"outcome (namespace, outcome, at_us, id, job, shard)",
			"tick (namespace, job, through_us, took_us)")
		statements = append(statements, d.buildCreateTable("shardcron_moves", `
			namespace {name}, at_us BIGINT, id BIGINT, job {name}, shard INTEGER,
			from_node {name}, to_node {name}, fence BIGINT, reason {text}`,
			"namespace, at_us, id",
			"job (namespace, job, at_us, id, shard)")...)
		statements = append(statements, d.buildCreateTable("shardcron_nodes", `
			namespace {name}, node {name}, seen_s BIGINT, gone INTEGER, dropped BIGINT, dropped_us BIGINT`,
			"namespace, node")...)
	}
	return statements
}

// buildCreateTable returns the statements that create a table and its indexes. Every column is NOT NULL.
func (d *database) buildCreateTable(name, columns, primaryKey string, indexes ...string) []string {
	body := strings.ReplaceAll(d.columnTypes.Replace(columns)+",", ",", " NOT NULL,") + " PRIMARY KEY (" + primaryKey + ")"
	var indexStatements []string
	for _, index := range indexes {
		if d.dialect == MySQL {
			body += ", INDEX " + name + "_" + index
		} else {
			indexStatements = append(indexStatements, "CREATE INDEX "+name+"_"+strings.Replace(index, " ", " ON "+name+" ", 1))
		}
	}
	return append([]string{"CREATE TABLE IF NOT EXISTS " + name + " (" + body + ")"}, indexStatements...)
}

// readFormat returns the stored schema version, or 0 if the tables do not exist. A version above currentFormat is an error.
func (s session) readFormat(ctx context.Context) (int64, error) {
	if tableCount, err := s.queryInt(ctx, s.formatTableQuery); tableCount == 0 {
		return 0, err
	}
	storedFormat, err := s.queryInt(ctx, "SELECT COALESCE(MAX(version), 0) FROM shardcron_format")
	if storedFormat > currentFormat {
		return 0, fmt.Errorf("the history tables have format %d, and this release of shardcron supports formats up to %d: upgrade it",
			storedFormat, currentFormat)
	}
	return storedFormat, err
}

// Migrate creates or upgrades the history tables. A [Recorder] does so automatically; call Migrate when the nodes' account may
// not change the schema. Any number of processes may call it concurrently.
func Migrate(ctx context.Context, db *sql.DB, dialect Dialect) error {
	d, err := newDatabase(db, dialect)
	if err != nil {
		return err
	}
	return d.withSession(ctx, func(s session) error { return s.migrate(ctx) })
}

func (s session) migrate(ctx context.Context) error {
	if storedFormat, err := s.readFormat(ctx); err != nil || storedFormat == currentFormat {
		return err
	}
	if err := s.migrateLocked(ctx); err != nil {
		// Discard the connection, which releases the lock whatever state the migration failed in.
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
		return fmt.Errorf("create or upgrade the history tables: %w", err)
	}
	return nil
}

func (s session) migrateLocked(ctx context.Context) error {
	if err := s.execAll(ctx, s.lockStatements); err != nil {
		return err
	}
	storedFormat, err := s.readFormat(ctx)
	if err != nil {
		return err
	}
	statements := s.buildCreateTable("shardcron_format", "version INTEGER", "version")
	for version := storedFormat + 1; version <= currentFormat; version++ {
		statements = append(statements, s.buildMigration(version)...)
		statements = append(statements, fmt.Sprintf("INSERT INTO shardcron_format (version) VALUES (%d)", version))
	}
	return s.execAll(ctx, append(statements, s.unlockStatement))
}

func (s session) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := s.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
