package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"slices"
	"strings"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

// EmailConfig configures the [Email] channel.
type EmailConfig struct {
	// Server is host:port. Port 465 uses implicit TLS; other ports use STARTTLS if the server offers it.
	Server string
	// ImplicitTLS selects implicit TLS on a port other than 465.
	ImplicitTLS bool
	// RequireTLS makes it an error if the server offers no STARTTLS.
	RequireTLS bool
	// TLS is for a private certificate authority or a client certificate.
	TLS *tls.Config
	// Username and Password are sent over TLS only, unless the server is localhost.
	Username, Password string
	// From and To are RFC 5322 addresses, such as ops@example.com or "Operations <ops@example.com>".
	From string
	To   []string
}

type emailSender struct {
	EmailConfig
	host string
	from *mail.Address
	to   []*mail.Address
}

// partialDeliveryError reports a message that some recipients accepted, and that must therefore not be resent.
type partialDeliveryError struct{ error }

// Email returns a channel that sends plain text mail by SMTP.
func Email(config EmailConfig) (Channel, error) {
	var errs []error
	host, port, err := net.SplitHostPort(config.Server)
	if err != nil || host == "" || port == "" || strings.ContainsAny(config.Server, "@/") {
		errs = append(errs, errors.New("alert: the email Server must be host:port, such as smtp.example.com:587"))
	}
	e := &emailSender{EmailConfig: config, host: host}
	e.ImplicitTLS = e.ImplicitTLS || port == "465"
	e.TLS = cmp.Or(config.TLS, &tls.Config{}).Clone()
	e.TLS.ServerName = cmp.Or(e.TLS.ServerName, host)
	if e.from, err = mail.ParseAddress(config.From); err != nil {
		errs = append(errs, fmt.Errorf("alert: email From %q: %w", config.From, err))
	}
	if e.to, err = mail.ParseAddressList(strings.Join(config.To, ",")); err != nil || len(e.to) == 0 {
		errs = append(errs, fmt.Errorf("alert: email To %q: must be one or more addresses", config.To))
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	// A closure hides Password from code that prints the channel.
	return ChannelFunc(func(ctx context.Context, m Message) error {
		err := e.sendMessage(ctx, m)
		if errors.Is(err, net.ErrClosed) {
			err = cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			return fmt.Errorf("email by %s: %w", e.Server, err)
		}
		return nil
	}), nil
}

// sendMessage dials the connection itself, because go-mail applies ctx only to the dial and not to the SMTP session.
func (e *emailSender) sendMessage(ctx context.Context, m Message) error {
	tcpConn, err := new(net.Dialer).DialContext(ctx, "tcp", e.Server)
	if err != nil {
		return err
	}
	defer tcpConn.Close()
	defer context.AfterFunc(ctx, func() { tcpConn.Close() })()
	conn, startTLSPolicy := tcpConn, gomail.TLSOpportunistic
	if e.ImplicitTLS {
		conn, startTLSPolicy = tls.Client(tcpConn, e.TLS), gomail.NoTLS
	} else if e.RequireTLS {
		startTLSPolicy = gomail.TLSMandatory
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	client, err := gomail.NewClient(e.host, gomail.WithTLSConfig(e.TLS), gomail.WithTLSPolicy(startTLSPolicy),
		gomail.WithTimeout(sendTimeout), gomail.WithDialContextFunc(dial))
	if err != nil {
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return err
	}
	if e.Username != "" {
		// Both mechanisms reject an unencrypted connection, except to localhost. go-mail's own negotiation would fall back to
		// NTLM or CRAM-MD5 on one, which exposes a hash of Password.
		auth := smtp.LoginAuth(e.Username, e.Password, e.host, false)
		if _, mechanisms := session.Extension("AUTH"); slices.Contains(strings.Fields(mechanisms), "PLAIN") {
			auth = smtp.PlainAuth("", e.Username, e.Password, e.host, false)
		}
		if err := session.Auth(auth); err != nil {
			return err
		}
	}
	return e.deliverMail(session, e.composeMail(m))
}

// deliverMail replaces go-mail's Client.Send, which delivers to no recipient if the server rejects one.
func (e *emailSender) deliverMail(session *smtp.Client, message *gomail.Msg) error {
	if err := session.Mail("<" + e.from.Address + ">"); err != nil {
		return err
	}
	var rejections []error
	for _, to := range e.to {
		if err := session.Rcpt("<" + to.Address + ">"); err != nil {
			rejections = append(rejections, fmt.Errorf("to %s: %w", to.Address, err))
		}
	}
	if len(rejections) == len(e.to) {
		return errors.Join(rejections...)
	}
	data, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := message.WriteTo(data); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = session.Quit() // the server has already accepted the mail
	if len(rejections) > 0 {
		return partialDeliveryError{errors.Join(rejections...)}
	}
	return nil
}

func (e *emailSender) composeMail(m Message) *gomail.Msg {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	message.FromMailAddress(e.from)
	message.ToMailAddress(e.to...)
	message.Subject(m.Title())
	message.SetDateWithValue(m.Time)
	message.SetMessageIDWithValue(rand.Text() + e.from.Address[strings.LastIndex(e.from.Address, "@"):])
	message.SetGenHeader("Auto-Submitted", "auto-generated") // suppresses out-of-office replies
	message.SetBodyString(gomail.TypeTextPlain, m.formatText(256<<10, escapeNothing)+"\n")
	return message
}
