package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/crypto/bcrypt"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// httpGet implements "http-get URL [TOKEN]": it prints the response status and body. It trusts cert.pem if that exists.
func httpGet(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequest(http.MethodGet, args[0], nil)
	ts.Check(err)
	if len(args) > 1 {
		request.Header.Set("Authorization", "Bearer "+args[1])
	}
	certPool := x509.NewCertPool()
	if cert, err := os.ReadFile(ts.MkAbs("cert.pem")); err == nil {
		certPool.AppendCertsFromPEM(cert)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: certPool}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	ts.Check(err)
	defer response.Body.Close()
	fmt.Fprintln(ts.Stdout(), response.Status)
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
}

// startWebhook implements "start-webhook FILE": it sets $WEBHOOK_URL to a server that appends request bodies to FILE.
func startWebhook(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(file, r.Body) }))
	ts.Defer(func() {
		server.Close()
		file.Close()
	})
	ts.Setenv("WEBHOOK_URL", server.URL)
}

// enableAuth implements "enable-auth PASSWORD": it enables etcd authentication, with root as the only user.
func enableAuth(ts *testscript.TestScript, _ bool, args []string) {
	ctx, client := getScriptState(ts).t.Context(), getScriptState(ts).etcd.Client()
	checkResponse := func(_ any, err error) { ts.Check(err) }
	// At etcd's default bcrypt cost, authentication under the race detector exceeds the client's timeout.
	hash, err := bcrypt.GenerateFromPassword([]byte(args[0]), bcrypt.MinCost)
	ts.Check(err)
	checkResponse(client.UserAdd(ctx, "root", "replaced"))
	checkResponse(pb.NewAuthClient(client.ActiveConnection()).UserChangePassword(ctx,
		&pb.AuthUserChangePasswordRequest{Name: "root", HashedPassword: base64.StdEncoding.EncodeToString(hash)}))
	checkResponse(client.RoleAdd(ctx, "root"))
	checkResponse(client.UserGrantRole(ctx, "root", "root"))
	checkResponse(client.AuthEnable(ctx))
}

// startTLSProxy implements "start-tls-proxy": it writes cert.pem and key.pem, and sets $TLS_PROXY to the address of a
// mutual TLS proxy to etcd. The proxy and its clients use the same certificate.
func startTLSProxy(ts *testscript.TestScript, _ bool, _ []string) {
	state := getScriptState(ts)
	certificate, _, _ := testutil.NewSelfSignedCertificate(state.t, ts.MkAbs("."))
	certPool := x509.NewCertPool()
	certPool.AddCert(certificate.Leaf)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2"},
		ClientCAs: certPool, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	ts.Check(err)
	ts.Setenv("TLS_PROXY", testutil.NewProxyWithListener(state.t, listener, state.etcd.Endpoints()[0]).Addr())
}

// putKey implements "put-key KEY VALUE": it writes to etcd.
func putKey(ts *testscript.TestScript, _ bool, args []string) {
	state := getScriptState(ts)
	_, err := state.etcd.Client().Put(state.t.Context(), args[0], args[1])
	ts.Check(err)
}

// deleteKey implements "delete-key KEY".
func deleteKey(ts *testscript.TestScript, _ bool, args []string) {
	state := getScriptState(ts)
	_, err := state.etcd.Client().Delete(state.t.Context(), args[0])
	ts.Check(err)
}
