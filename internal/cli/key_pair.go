package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
)

// keyPair is a certificate whose files are read again for each handshake, so that a rotation needs no restart.
type keyPair struct {
	certFile, keyFile string
	lastValid         atomic.Pointer[tls.Certificate]
}

// loadKeyPair returns nil if certFile and keyFile are both empty. flags names them in errors.
func loadKeyPair(certFile, keyFile, flags string) (*keyPair, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, newUsageError("%s must be specified together", flags)
	}
	pair := &keyPair{certFile: certFile, keyFile: keyFile}
	if err := pair.readFiles(); err != nil {
		return nil, fmt.Errorf("%s: %w", flags, err)
	}
	return pair, nil
}

func (p *keyPair) readFiles() error {
	certPEM, certErr := readPEM(p.certFile)
	keyPEM, keyErr := readPEM(p.keyFile)
	certificate, parseErr := tls.X509KeyPair(certPEM, keyPEM)
	if err := cmp.Or(errors.Join(certErr, keyErr), parseErr); err != nil {
		return err
	}
	p.lastValid.Store(&certificate)
	return nil
}

// getCertificate returns the certificate in the files or, if they are invalid, the last valid one.
func (p *keyPair) getCertificate() *tls.Certificate {
	_ = p.readFiles() // during a rotation a file may be missing, or not match the other
	return p.lastValid.Load()
}
