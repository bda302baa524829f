// Package history tests run history with one suite on SQLite, PostgreSQL and MySQL. The last two
// are skipped unless SHARDCRON_TEST_POSTGRES and SHARDCRON_TEST_MYSQL are set; .ci/databases sets them.
package history
