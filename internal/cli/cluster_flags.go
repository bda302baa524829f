package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/shardcron/shardcron"
)

// The defaults of dev, so that the other commands connect to it without flags.
const (
	defaultEndpoint  = "127.0.0.1:2379"
	defaultNamespace = "default"
)

const maxSecretBytes = 64 << 10

type clusterFlags struct {
	flagSet                      *pflag.FlagSet
	endpoints, namespace         string
	user, password, passwordFile string
	caFile, certFile, keyFile    string
}

func (f *clusterFlags) newFlagSet() *pflag.FlagSet {
	f.flagSet = newFlagSet()
	f.flagSet.StringVar(&f.endpoints, "endpoints", defaultEndpoint, "etcd's `addresses`, separated by commas")
	f.flagSet.StringVarP(&f.namespace, "namespace", "n", defaultNamespace, "the cluster's `name` within etcd")
	f.flagSet.StringVar(&f.user, "user", "", "the etcd user `name`")
	f.flagSet.StringVar(&f.password, "password", "", "the user's password; prefer the variable or a file")
	f.flagSet.StringVar(&f.passwordFile, "password-file", "", "read the password from this `file`")
	f.flagSet.StringVar(&f.caFile, "tls-ca", "", "verify etcd with the CA certificates in this PEM `file`")
	f.flagSet.StringVar(&f.certFile, "tls-cert", "", "the client certificate's PEM `file`")
	f.flagSet.StringVar(&f.keyFile, "tls-key", "", "the client key's PEM `file`")
	return bindEnvironment(f.flagSet)
}

// hasExplicitEndpoints reports whether --endpoints or SHARDCRON_ENDPOINTS is set.
func (f *clusterFlags) hasExplicitEndpoints() bool { return f.flagSet.Changed("endpoints") }

func (a *app) applyClusterFlags(config *shardcron.Config) (err error) {
	f := &a.cluster
	config.Endpoints = strings.FieldsFunc(f.endpoints, func(r rune) bool { return r == ',' || r == ' ' })
	config.Namespace = f.namespace
	config.Username = f.user
	switch {
	case len(config.Endpoints) == 0:
		return newUsageError("--endpoints is empty; specify etcd's address, such as %s", defaultEndpoint)
	case strings.Contains(f.endpoints, "@"), strings.Contains(f.user, ":"):
		return newUsageError("specify the user name with --user, and the password with SHARDCRON_PASSWORD or --password-file")
	}
	if config.Password, err = a.loadPassword(); err != nil {
		return err
	}
	config.TLS, err = f.loadTLSConfig()
	return err
}

func (a *app) loadPassword() (string, error) {
	f := &a.cluster
	switch {
	case f.user == "" && f.password+f.passwordFile != "":
		return "", newUsageError("a password requires --user")
	case f.password != "" && f.passwordFile != "":
		return "", newUsageError("specify --password (or SHARDCRON_PASSWORD) or --password-file, not both")
	case f.user == "" || f.password != "":
		return f.password, nil
	case f.passwordFile != "":
		_, content, err := a.readTextInput(f.passwordFile, maxSecretBytes)
		line, _, _ := strings.Cut(string(content), "\n")
		line = strings.TrimRight(line, "\r")
		if line == "" && err == nil {
			err = newUsageError("--password-file: the first line of %s is empty", f.passwordFile)
		}
		return line, err
	}
	stdinFile, ok := a.stdin.(*os.File)
	if !ok || !term.IsTerminal(int(stdinFile.Fd())) || a.stderr.width == 0 {
		return "", newUsageError("--user requires a password: set SHARDCRON_PASSWORD or specify --password-file")
	}
	return a.promptPassword(stdinFile)
}

// promptPassword reads in raw mode, where Ctrl-C is input and not a signal, so the terminal state is always restored.
func (a *app) promptPassword(stdinFile *os.File) (string, error) {
	state, err := term.MakeRaw(int(stdinFile.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(stdinFile.Fd()), state) //nolint:errcheck // nothing else could restore it
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{stdinFile, a.stderr.writer}, "")
	password, err := terminal.ReadPassword(fmt.Sprintf("etcd password of %s: ", escapeControls(a.cluster.user)))
	if err != nil {
		return "", errInterrupted
	}
	return password, nil
}

func (f *clusterFlags) loadTLSConfig() (*tls.Config, error) {
	if f.caFile+f.certFile+f.keyFile == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.caFile != "" {
		var err error
		if config.RootCAs, err = loadCertPool(f.caFile, "--tls-ca"); err != nil {
			return nil, err
		}
	}
	pair, err := loadKeyPair(f.certFile, f.keyFile, "--tls-cert and --tls-key")
	if pair != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.getCertificate(), nil }
	}
	return config, err
}
