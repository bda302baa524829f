package cli

import (
	"crypto/tls"
	"io"
	"net"
	"os"

	"github.com/emersion/go-smtp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

// mailSink is an SMTP session that accepts every mail, and writes it to the file at path.
type mailSink struct{ path string }

func (mailSink) Reset()                               {}
func (mailSink) Logout() error                        { return nil }
func (mailSink) Mail(string, *smtp.MailOptions) error { return nil }
func (mailSink) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (s mailSink) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return os.WriteFile(s.path, data, 0o600)
}

// startSMTPServer implements "[!] start-smtp-server FILE": it sets $SMTP_SERVER to a relay that writes its latest mail to FILE.
// Unless negated, the relay offers STARTTLS with a new cert.pem.
func startSMTPServer(ts *testscript.TestScript, isPlaintext bool, args []string) {
	sink := mailSink{ts.MkAbs(args[0])}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return sink, nil }))
	if !isPlaintext {
		certificate, _, _ := testutil.NewSelfSignedCertificate(getScriptState(ts).t, ts.MkAbs("."))
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	go func() { _ = server.Serve(listener) }() // returns when the server is closed
	ts.Defer(func() { server.Close() })
	ts.Setenv("SMTP_SERVER", listener.Addr().String())
}
