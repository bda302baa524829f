package history

import (
	"net"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/history"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestOpen_TranslatesMySQLOptions(t *testing.T) {
	t.Parallel()
	target := newTestDatabase(t, history.MySQL).target
	serverCA := os.Getenv("SHARDCRON_TEST_MYSQL_CA")
	if serverCA == "" {
		t.Skip("SHARDCRON_TEST_MYSQL_CA is not set")
	}
	_, otherCA, _ := testutil.NewSelfSignedCertificate(t, t.TempDir())
	trusted := "&ssl-ca=" + url.QueryEscape(serverCA) // its certificate does not name 127.0.0.1
	for options, expected := range map[string]string{
		"":                                         "encrypted",
		"ssl-mode=REQUIRED":                        "encrypted",
		"sslMode=DISABLED":                         "plaintext",
		"tls=false":                                "plaintext",
		"useSSL=false&requireSSL=true":             "encrypted",
		"ssl-mode=VERIFY_CA" + trusted:             "encrypted",
		"ssl-mode=VERIFY_IDENTITY" + trusted:       "cannot validate certificate for 127.0.0.1",
		"ssl-ca=" + url.QueryEscape(otherCA):       "unknown authority",
		"useSSL=true&verifyServerCertificate=true": "x509",
		"useSSL=false&serverTimezone=GMT%2B8&characterEncoding=utf8&wait_timeout=600": "plaintext",
	} {
		var name, cipher string
		actual := "encrypted"
		if err := openTestDatabase(t, target+"?"+options).db.QueryRow("SHOW STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher); err != nil {
			actual = err.Error()
		} else if cipher == "" {
			actual = "plaintext"
		}
		require.Contains(t, actual, expected, options)
	}
}

func TestOpen_RequiredMySQLTLSRejectsPlaintextServer(t *testing.T) {
	t.Parallel()
	// A protocol 10 greeting whose capabilities are CLIENT_PROTOCOL_41 alone, without CLIENT_SSL.
	payload := "\x0a8.0.0\x00" + "\x01\x00\x00\x00" + "12345678\x00" + "\x00\x02"
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var server sync.WaitGroup
	defer server.Wait()
	defer listener.Close()
	server.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write(append([]byte{byte(len(payload)), 0, 0, 0}, payload...)) // a failure shows in the client's error
			conn.Close()
		}
	})
	for _, options := range []string{"ssl-mode=REQUIRED", "useSSL=true", "ssl_mode=required&allowFallbackToPlaintext=true"} {
		err := openTestDatabase(t, "mysql://cron@"+listener.Addr().String()+"/cron?"+options).db.Ping()
		require.ErrorIs(t, err, mysql.ErrNoTLS, options)
	}
}
