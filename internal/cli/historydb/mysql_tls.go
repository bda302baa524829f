package historydb

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// tlsOptions are the normalized names of the TLS options of the mysql command and of JDBC.
var tlsOptions = []string{"sslmode", "sslca", "sslcert", "sslkey", "usessl", "requiressl", "verifyservercertificate"}

// sslMode is a value of MySQL's ssl-mode, in order of strictness.
type sslMode int

const (
	sslDisabled sslMode = iota
	sslPreferred
	sslRequired
	sslVerifyCA
	sslVerifyIdentity
)

var sslModeNames = []string{"disabled", "preferred", "required", "verifyca", "verifyidentity"}

// parseSSLMode returns the strictest mode that any of options asks for.
func parseSSLMode(options map[string]string) (sslMode, error) {
	var modes []sslMode
	if value, isSet := options["sslmode"]; isSet {
		index := slices.Index(sslModeNames, normalizeName(value))
		if index < 0 {
			return 0, fmt.Errorf("ssl-mode %q: must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", value)
		}
		modes = append(modes, sslMode(index))
	}
	for name, mode := range map[string]sslMode{"useSSL": sslRequired, "requireSSL": sslRequired, "verifyServerCertificate": sslVerifyCA} {
		switch value := options[normalizeName(name)]; strings.ToLower(value) {
		case "true", "yes":
			modes = append(modes, mode)
		case "false", "no":
			if name == "useSSL" {
				modes = append(modes, sslDisabled)
			}
		case "":
		default:
			return 0, fmt.Errorf("%s %q: must be true or false", name, value)
		}
	}
	if options["sslca"] != "" {
		modes = append(modes, sslVerifyCA)
	}
	if options["sslcert"]+options["sslkey"] != "" {
		modes = append(modes, sslRequired)
	}
	if len(modes) == 0 {
		return sslPreferred, nil // as in the mysql command
	}
	return slices.Max(modes), nil
}

// applyTLSOptions translates options to config.TLS, unless the driver's own tls option has set it.
func applyTLSOptions(config *mysql.Config, options map[string]string) error {
	if config.TLSConfig != "" {
		if slices.ContainsFunc(tlsOptions, func(name string) bool { return options[name] != "" }) {
			return errors.New("tls cannot be combined with ssl-mode, useSSL or the other SSL options")
		}
		return nil
	}
	mode, err := parseSSLMode(options)
	if err != nil || mode == sslDisabled {
		return err
	}
	config.AllowFallbackToPlaintext = mode == sslPreferred
	config.TLS = &tls.Config{InsecureSkipVerify: mode < sslVerifyIdentity}
	if path := options["sslca"]; path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		if config.TLS.RootCAs = x509.NewCertPool(); !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s contains no PEM certificate", path)
		}
	}
	if options["sslcert"]+options["sslkey"] != "" {
		certificate, err := tls.LoadX509KeyPair(options["sslcert"], options["sslkey"])
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.TLS.Certificates = []tls.Certificate{certificate}
	}
	if roots := config.TLS.RootCAs; mode == sslVerifyCA {
		config.TLS.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, roots) }
	}
	return nil
}

// verifyChain verifies the issuer of a server's certificate, but not its host name. If roots is nil, the system's apply.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}
