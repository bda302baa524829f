package history

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Dialect names the kind of database behind a *sql.DB.
type Dialect string

// The supported databases.
const (
	SQLite   Dialect = "sqlite"
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql" // and MariaDB
)

// database is a connection pool with the SQL fragments that differ between dialects.
type database struct {
	pool    *sql.DB
	dialect Dialect
	// nowExpression is the database's clock in Unix seconds: the only clock that all nodes and readers share.
	nowExpression string
	// formatTableQuery counts the tables named shardcron_format.
	formatTableQuery string
	// lockStatements and unlockStatement serialize migrations.
	lockStatements  []string
	unlockStatement string
	// columnTypes substitutes the {name} and {text} placeholders of the schema.
	columnTypes *strings.Replacer
	// maxFunction is the SQL function that returns the larger of two values.
	maxFunction string
	// indexHintFormat formats the clause that forces an index. It is empty if the dialect has none.
	indexHintFormat string
	// rowsPerInsert is a power of two. It is 1 for SQLite, which has no network round trips to save.
	rowsPerInsert int
}

func newDatabase(pool *sql.DB, dialect Dialect) (*database, error) {
	if pool == nil {
		return nil, errors.New("history: the *sql.DB is nil")
	}
	d := &database{pool: pool, dialect: dialect, maxFunction: "GREATEST", rowsPerInsert: 256, unlockStatement: "COMMIT"}
	switch dialect {
	case SQLite:
		d.nowExpression = "CAST(strftime('%s', 'now') AS INTEGER)"
		d.formatTableQuery = "SELECT COUNT(*) FROM sqlite_master WHERE name = 'shardcron_format'"
		d.lockStatements = []string{"BEGIN IMMEDIATE"}
		d.columnTypes = strings.NewReplacer("{name}", "TEXT", "{text}", "TEXT")
		d.maxFunction = "MAX"
		d.indexHintFormat = " INDEXED BY %s"
		d.rowsPerInsert = 1
	case Postgres:
		d.nowExpression = "CAST(EXTRACT(EPOCH FROM now()) AS BIGINT)"
		d.formatTableQuery = "SELECT COUNT(*) FROM pg_catalog.pg_tables " +
			"WHERE tablename = 'shardcron_format' AND schemaname = ANY (current_schemas(false))"
		d.lockStatements = []string{"BEGIN ISOLATION LEVEL READ COMMITTED", "SELECT pg_advisory_xact_lock(8316004033218835055)"}
		d.columnTypes = strings.NewReplacer("{name}", `TEXT COLLATE "C"`, "{text}", "TEXT")
	case MySQL:
		d.nowExpression = "UNIX_TIMESTAMP()"
		d.formatTableQuery = "SELECT COUNT(*) FROM information_schema.tables " +
			"WHERE table_name = 'shardcron_format' AND table_schema = DATABASE()"
		// The lock timeout of one day exceeds every context deadline, so the statement returns only with the lock held.
		d.lockStatements = []string{"DO GET_LOCK('shardcron_format', 86400)"}
		d.unlockStatement = "DO RELEASE_LOCK('shardcron_format')"
		// Binary types make comparisons independent of collations and of the connection's character set.
		d.columnTypes = strings.NewReplacer("{name}", "VARBINARY(255)", "{text}", "BLOB")
		d.indexHintFormat = " FORCE INDEX (%s)"
	default:
		return nil, fmt.Errorf("history: Dialect %q: must be history.SQLite, history.Postgres or history.MySQL", dialect)
	}
	return d, nil
}

// rebindQuery replaces each ? with the dialect's placeholder.
func (d *database) rebindQuery(query string) string {
	if d.dialect != Postgres {
		return query
	}
	var bound strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			bound.WriteString("$" + strconv.Itoa(i))
		}
		bound.WriteString(part)
	}
	return bound.String()
}

// formatTableWithIndex returns table with a hint that forces index. SQLite collects no planner statistics by default, and MySQL's
// lag behind a table that grows quickly.
func (d *database) formatTableWithIndex(table, index string) string {
	if d.indexHintFormat == "" || index == "" {
		return table
	}
	return table + fmt.Sprintf(d.indexHintFormat, table+"_"+index)
}
