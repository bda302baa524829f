package handlers_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/executor/handlers"
	"github.com/shardcron/shardcron/job"
)

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestHTTP_SendsContextHeadersAndBody(t *testing.T) {
	const param = "北京 😀 é\r\nX-Injected: 1"
	serverURL := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		header := r.Header.Get("shardingContext")
		var actual struct{ ShardingParameter string }
		assert.NoError(t, json.Unmarshal([]byte(header), &actual))
		assert.Equal(t, param, actual.ShardingParameter)
		assert.Regexp(t, `^[[:ascii:]]*$`, header)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.Host, r.Header.Get("Idempotency-Key"), r.Header.Get("Content-Type"),
			string(body), len(r.Header.Get("X-Token")))
	})
	output, err := callKind(t.Context(), t,
		handlers.HTTP{URL: serverURL, Body: `{"a":1}`, Headers: map[string]string{"x-token": "12345\n", "Host": "billing"}},
		job.Run{Key: "k/1", ShardParam: param})
	require.NoError(t, err)
	require.Equal(t, "POST billing k/1 application/json {\"a\":1} 5\n", output)
}

func TestHTTP_ErrorsOmitURLAndSecrets(t *testing.T) {
	otherOriginURL := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect reached another origin") })
	serverURL := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/400", "/500":
			w.WriteHeader(map[string]int{"/400": 400, "/500": 500}[r.URL.Path])
			fmt.Fprint(w, "bad token ", strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), " in ", r.URL)
		case "/moved":
			http.Redirect(w, r, "/ok", http.StatusPermanentRedirect)
		case "/login":
			http.Redirect(w, r, "/ok", http.StatusFound)
		case "/other-origin":
			http.Redirect(w, r, otherOriginURL, http.StatusTemporaryRedirect)
		case "/truncated":
			w.Header().Set("Content-Length", "10")
		case "/slow":
			<-r.Context().Done()
		}
	})
	const redirectError = "the request failed: the server redirected to another origin or method, or too many times; use the final URL"
	for path, expected := range map[string]string{
		"/ok": "<nil>", "/moved": "<nil>", "/login": redirectError, "/other-origin": redirectError,
		"/400":       "HTTP status 400 Bad Request",
		"/500":       "HTTP status 500 Internal Server Error",
		"/truncated": "the request failed: the server closed the connection before the end of the response",
		"/slow":      "the request was stopped: the server did not respond within the timeout",
	} {
		kind := handlers.HTTP{URL: serverURL + path + "?key=secret1", Headers: map[string]string{"Authorization": "Bearer secret2"}}
		if path == "/slow" {
			kind.Timeout = 20 * time.Millisecond
		}
		output, err := callKind(t.Context(), t, kind, job.Run{})
		require.Equal(t, expected, fmt.Sprint(err), path)
		require.NotContains(t, output, "secret", path)
		if path == "/500" {
			require.Equal(t, "bad token *** in /500?***", output)
		}
	}
}

func TestHTTP_TrustsOnlyConfiguredCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := callKind(t.Context(), t, handlers.HTTP{URL: server.URL}, job.Run{})
	require.EqualError(t, err, "the request failed: the server's certificate is not trusted")
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	_, err = callKind(t.Context(), t, handlers.HTTP{URL: server.URL, TLS: &tls.Config{RootCAs: roots}}, job.Run{})
	require.NoError(t, err)
}

func TestHTTP_NeverResendsRequest(t *testing.T) {
	var requestCount atomic.Int32
	handler, err := handlers.HTTP{URL: startServer(t, func(http.ResponseWriter, *http.Request) {
		if requestCount.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})}.Handler()
	require.NoError(t, err)
	require.NoError(t, handler(t.Context(), job.Run{Key: "1"}))
	require.Error(t, handler(t.Context(), job.Run{Key: "2"}))
	require.EqualValues(t, 2, requestCount.Load())
}

func TestHTTP_HandlerValidatesFields(t *testing.T) {
	_, err := handlers.HTTP{
		URL: "billing/secret", Method: "PSOT", Timeout: -1,
		Headers: map[string]string{"Token: secret": "", "Token": "secret\nB: c", "idempotency-key": "x"},
	}.Handler()
	require.Error(t, err)
	require.Len(t, strings.Split(err.Error(), "\n"), 6)
	require.NotContains(t, err.Error(), "secret")
}
