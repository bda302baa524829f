package historydb

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

func openSQLite(path string, create bool) (*sql.DB, error) {
	if path == ":memory:" {
		return nil, errors.New("history needs a file, not :memory:")
	}
	path, err := resolvePath(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && create:
		err = createPrivateFile(path)
	case err == nil && info.IsDir():
		err = fmt.Errorf("%s is a directory; specify a file, such as %s", path, filepath.Join(path, "history.db"))
	}
	if err != nil {
		return nil, err
	}
	pragmas := []string{"busy_timeout(5000)", "cache_size(-65536)", "synchronous(NORMAL)", "journal_size_limit(67108864)"}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas}.Encode(),
	}
	db, err := sql.Open("sqlite", address.String())
	if err != nil || !create {
		return db, err
	}
	if err := enableWAL(db); err != nil {
		db.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return db, nil
}

// enableWAL enables write-ahead logging, so that readers and the writer do not block each other. It retries
// because concurrent attempts fail with SQLITE_BUSY regardless of busy_timeout.
func enableWAL(db *sql.DB) error {
	for deadline := time.Now().Add(connectTimeout); ; time.Sleep(10 * time.Millisecond) {
		_, err := db.Exec("PRAGMA journal_mode = WAL")
		sqliteErr, ok := errors.AsType[*sqlite.Error](err)
		if !ok || sqliteErr.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// resolvePath makes path absolute and expands ~, which shells do not expand in --flag=~/file.
func resolvePath(path string) (string, error) {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return filepath.Abs(path)
}

// createPrivateFile creates a file with mode 0600, since it will contain job output.
func createPrivateFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}
