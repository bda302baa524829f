package history

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// mysqlRejectionPattern matches the text of go-sql-driver's error, which has no method for its SQLSTATE.
var mysqlRejectionPattern = regexp.MustCompile(`^Error \d+ \(2[23]\w{3}\)`)

// isRowRejection reports whether the database refused the values of a statement, so that repeating it cannot succeed. That is
// SQLSTATE class 22 (data exception) or 23 (constraint violation). The package imports no driver, so it matches their methods.
func isRowRejection(err error) bool {
	const sqliteTooBig, sqliteConstraint = 18, 19
	var postgresErr interface{ SQLState() string }
	var sqliteErr interface{ Code() int }
	switch {
	case errors.As(err, &postgresErr):
		return strings.HasPrefix(postgresErr.SQLState(), "22") || strings.HasPrefix(postgresErr.SQLState(), "23")
	case errors.As(err, &sqliteErr):
		primaryCode := sqliteErr.Code() & 0xff
		return primaryCode == sqliteTooBig || primaryCode == sqliteConstraint
	}
	return err != nil && mysqlRejectionPattern.MatchString(err.Error())
}

// rejectedRow is a record that the database refused, and that is counted as dropped.
type rejectedRow struct {
	node nodeKey
	time time.Time
	err  error
}

// execEscaping is exec for a database whose encoding may lack some characters. If the statement is rejected, it is repeated with
// \u escapes in each argument that the database cannot hold. A value is escaped alike in every row, so names still match.
func (s session) execEscaping(ctx context.Context, query string, args ...any) error {
	err := s.exec(ctx, query, args...)
	if s.dialect != Postgres || !isRowRejection(err) {
		return err
	}
	args = slices.Clone(args)
	for i, arg := range args {
		text, _ := arg.(string)
		escaped := escapeNonASCII(text)
		if escaped == text {
			continue
		}
		if err := s.exec(ctx, "SELECT CAST(? AS TEXT)", text); isRowRejection(err) {
			args[i] = escaped
		} else if err != nil {
			return err
		}
	}
	return s.exec(ctx, query, args...)
}

// escapeNonASCII replaces each character outside ASCII by an escape such as \u2400.
func escapeNonASCII(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r < 0x80 {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

// upsertOrReject calls upsert, which must be idempotent. It isolates the rows that the database rejects, by bisection, and calls
// reject for each.
func upsertOrReject[R any](rows []R, upsert func([]R) error, reject func(R, error)) error {
	err := upsert(rows)
	if !isRowRejection(err) {
		return err
	}
	if len(rows) == 1 {
		reject(rows[0], err)
		return nil
	}
	if err := upsertOrReject(rows[:len(rows)/2], upsert, reject); err != nil {
		return err
	}
	return upsertOrReject(rows[len(rows)/2:], upsert, reject)
}
