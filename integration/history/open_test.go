package history

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/internal/cli/historydb"
)

func TestOpen_AcceptsEverySQLitePathForm(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	const name = "new directory/历史 50%#1.db"
	path := filepath.Join(home, name)
	openTestDatabase(t, name).recordEvents(newStartEvent("a", "settle", 1, 0))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Positive(t, info.Size())
	for _, target := range []string{path, " ./" + name + "\n", "~/" + name, "sqlite:" + name, "sqlite://" + path, "file:" + path} {
		db, dialect, err := historydb.OpenExisting(target)
		require.NoError(t, err, target)
		(&testDatabase{t: t, db: db, dialect: dialect}).requireOutcomes(history.Filter{}, "running")
		db.Close()
	}
}

func TestOpen_RejectsInvalidTargetWithoutLeakingPassword(t *testing.T) {
	t.Chdir(t.TempDir())
	for target, expected := range map[string]string{
		"":                                                       "no target is specified",
		".":                                                      "is a directory",
		":memory:":                                               "needs a file",
		"typo.db":                                                "typo.db",
		"file:h.db?mode=ro":                                      "without options",
		"redis://u:hunter2@127.0.0.1/0":                          "not known",
		"u:hunter2@tcp(127.0.0.1:1)/db":                          "not known",
		"host=127.0.0.1 password=hunter2":                        "not known",
		"postgres:/u:hunter2@127.0.0.1/db":                       "not known",
		"mysql://u:hunter2@127.0.0.1":                            "names no database",
		"mysql://u:hunter2%@127.0.0.1/db":                        "malformed",
		"mysql://u:1/hunter2@127.0.0.1/db":                       "malformed",
		"postgres://u:1#hunter2@127.0.0.1/db":                    "malformed",
		"postgres://u:1?hunter2@127.0.0.1/db":                    "malformed",
		"mysql://u:hunter2@127.0.0.1/d?tls=ye":                   "bad setting",
		"mysql://u:hunter2@127.0.0.1/d?ssl-mode=require":         "must be DISABLED",
		"mysql://u:hunter2@127.0.0.1/d?ssl-mode=":                "is empty",
		"mysql://u:hunter2@127.0.0.1/d?ssl=true":                 `"ssl" is not known`,
		"mysql://u:hunter2@127.0.0.1/d?ssl_verify_cert=1":        "is not known",
		"mysql://u:hunter2@127.0.0.1/d?cachePrepStmts=true":      "is not known",
		"mysql://u:hunter2@127.0.0.1/d?useSSL=1":                 "true or false",
		"mysql://u:hunter2@127.0.0.1/d?useSSL=true&tls=false":    "cannot be combined",
		"mysql://u:hunter2@127.0.0.1/d?tls=true&tls=false":       "given twice",
		"mysql://u:hunter2@127.0.0.1/d?a_b=1&amp;useSSL=true":    "malformed",
		"mysql://u:hunter2@127.0.0.1/d?ssl-ca=absent.pem":        "absent.pem",
		"postgres://u:hunter2@127.0.0.1/d?useSSL=true":           "sslmode",
		"postgres://127.0.0.1/db?password=hunter2&sslmode=maybe": "sslmode",
	} {
		_, _, err := historydb.OpenExisting(target)
		require.ErrorContains(t, err, expected, target)
		require.NotContains(t, err.Error(), "hunter2")
	}
	createdFiles, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Empty(t, createdFiles)
}
