package telemetry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"github.com/shardcron/shardcron/integration/internal/testutil"
	"github.com/shardcron/shardcron/telemetry/alert"
)

// smtpSession is the server side of one SMTP session. It accepts mail only after authentication.
type smtpSession struct {
	mechanism       string
	delivered       chan<- string
	isAuthenticated bool
}

func (s *smtpSession) AuthMechanisms() []string { return []string{s.mechanism} }
func (s *smtpSession) Reset()                   {}
func (s *smtpSession) Logout() error            { return nil }

func (s *smtpSession) Auth(mechanism string) (sasl.Server, error) {
	if mechanism != s.mechanism {
		return nil, smtp.ErrAuthUnknownMechanism
	}
	if mechanism == sasl.Login {
		return &loginServer{session: s}, nil
	}
	return sasl.NewPlainServer(func(_, user, password string) error { return s.checkCredentials(user, password) }), nil
}

func (s *smtpSession) checkCredentials(user, password string) error {
	s.isAuthenticated = user == "cron" && password == "s3cret"
	if !s.isAuthenticated {
		return smtp.ErrAuthFailed
	}
	return nil
}

func (s *smtpSession) Mail(string, *smtp.MailOptions) error {
	if !s.isAuthenticated {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "unknown@") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (s *smtpSession) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	s.delivered <- string(data)
	return err
}

type loginServer struct {
	session *smtpSession
	user    string
}

func (s *loginServer) Next(response []byte) (challenge []byte, done bool, err error) {
	switch {
	case response == nil:
		return []byte("Username:"), false, nil
	case s.user == "":
		s.user = string(response)
		return []byte("Password:"), false, nil
	}
	return nil, true, s.session.checkCredentials(s.user, string(response))
}

type tlsMode int

const (
	startTLS tlsMode = iota
	implicitTLS
	noTLS
)

// startSMTPServer returns a valid configuration for a new server on host, and a channel of the mail that the server accepts.
func startSMTPServer(t *testing.T, host, mechanism string, mode tlsMode) (alert.EmailConfig, <-chan string) {
	certificate, _, _ := testutil.NewSelfSignedCertificate(t, t.TempDir())
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	delivered := make(chan string, 1)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &smtpSession{mechanism: mechanism, delivered: delivered}, nil
	}))
	server.AllowInsecureAuth = mode == noTLS
	if mode != noTLS {
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.Listen("tcp", host+":0")
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Skipf("%s is not a loopback address on this system", host)
	}
	require.NoError(t, err)
	if mode == implicitTLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }() // returns when the server is closed
	t.Cleanup(func() { server.Close() })
	return alert.EmailConfig{
		Server: listener.Addr().String(), ImplicitTLS: mode == implicitTLS, TLS: &tls.Config{RootCAs: roots},
		Username: "cron", Password: "s3cret", From: "调度 <cron@example.com>", To: []string{"a@example.com, b@example.com"},
	}, delivered
}

var sampleMessage = alert.Message{Namespace: "billing", Time: time.Now(), Alerts: []alert.Alert{
	{Kind: alert.Failing, Job: strings.Repeat("结算", 10) + "\r\nBcc: x@example.com", Detail: "a=b\r\n.\r\nQUIT"},
}}

func sendSampleMessage(ctx context.Context, config alert.EmailConfig) error {
	channel, err := alert.Email(config)
	if err != nil {
		return err
	}
	return channel.Send(ctx, sampleMessage)
}

func TestEmail_DeliversEscapedText(t *testing.T) {
	for name, test := range map[string]struct {
		mechanism string
		mode      tlsMode
	}{
		"PLAIN with implicit TLS":        {sasl.Plain, implicitTLS},
		"LOGIN with STARTTLS":            {sasl.Login, startTLS},
		"PLAIN to localhost without TLS": {sasl.Plain, noTLS},
	} {
		t.Run(name, func(t *testing.T) {
			config, delivered := startSMTPServer(t, "127.0.0.1", test.mechanism, test.mode)
			require.NoError(t, sendSampleMessage(t.Context(), config))
			message, err := mail.ReadMessage(strings.NewReader(<-delivered))
			require.NoError(t, err)

			jobName := strings.Repeat("结算", 10) + " Bcc: x@example.com"
			subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
			require.NoError(t, err)
			require.Equal(t, "shardcron billing: "+jobName+" failing", subject)
			require.Empty(t, message.Header.Get("Bcc"))
			require.Equal(t, "auto-generated", message.Header.Get("Auto-Submitted"))
			recipients, err := message.Header.AddressList("To")
			require.NoError(t, err)
			require.Len(t, recipients, 2)
			date, err := message.Header.Date()
			require.NoError(t, err)
			require.Equal(t, sampleMessage.Time.Unix(), date.Unix())
			body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
			require.NoError(t, err)
			require.Equal(t, subject+"\r\n[failing] "+jobName+": a=b . QUIT\r\n", string(body))
		})
	}
}

// 127.0.0.2 is a loopback address that the SMTP client does not treat as localhost.
func TestEmail_RequiresTLSForPassword(t *testing.T) {
	for _, mechanism := range []string{sasl.Plain, sasl.Login, "CRAM-MD5"} {
		config, delivered := startSMTPServer(t, "127.0.0.2", mechanism, noTLS)
		require.ErrorContains(t, sendSampleMessage(t.Context(), config), "unencrypted connection", mechanism)
		require.Empty(t, delivered)
	}
}

func TestEmail_ReportsFailuresWithoutPassword(t *testing.T) {
	for expectedError, test := range map[string]struct {
		editConfig        func(*alert.EmailConfig)
		expectedMailCount int
	}{
		"Authentication failed":  {func(c *alert.EmailConfig) { c.Password = "s3cret!" }, 0},
		"certificate":            {func(c *alert.EmailConfig) { c.TLS = nil }, 0},
		"no such user":           {func(c *alert.EmailConfig) { c.To = []string{"unknown@example.com"} }, 0},
		"to unknown@example.com": {func(c *alert.EmailConfig) { c.To = []string{"unknown@example.com", "a@example.com"} }, 1},
		"host:port":              {func(c *alert.EmailConfig) { c.Server = "cron:s3cret@127.0.0.1" }, 0},
		"From":                   {func(c *alert.EmailConfig) { c.From = "a@example.com\r\nBcc: b@example.com" }, 0},
		"To":                     {func(c *alert.EmailConfig) { c.To = nil }, 0},
	} {
		config, delivered := startSMTPServer(t, "127.0.0.1", sasl.Plain, startTLS)
		test.editConfig(&config)
		err := sendSampleMessage(t.Context(), config)
		require.ErrorContains(t, err, expectedError)
		require.NotContains(t, err.Error(), "s3cret")
		require.Len(t, delivered, test.expectedMailCount, expectedError)
	}
}

func TestEmail_TimesOutOnUnresponsiveServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	config := alert.EmailConfig{Server: listener.Addr().String(), From: "a@example.com", To: []string{"b@example.com"}}
	require.ErrorIs(t, sendSampleMessage(ctx, config), context.DeadlineExceeded)
}
