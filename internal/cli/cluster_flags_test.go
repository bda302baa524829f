package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestLoadTLSConfig_AcceptsByteOrderMarks(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	for _, fileEncoding := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		encoded, err := fileEncoding.NewEncoder().Bytes(certPEM)
		require.NoError(t, err)
		flags := clusterFlags{caFile: filepath.Join(t.TempDir(), "ca.pem")}
		require.NoError(t, os.WriteFile(flags.caFile, encoded, 0o600))
		_, err = flags.loadTLSConfig()
		require.NoError(t, err, "encoding %v", fileEncoding)
	}
}

func TestLoadTLSConfig_FollowsRotatedCertificate(t *testing.T) {
	directory := t.TempDir()
	flags := clusterFlags{certFile: filepath.Join(directory, "cert.pem"), keyFile: filepath.Join(directory, "key.pem")}
	writeKeyPair := func() (certDER []byte) {
		publicKey, privateKey, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		certDER, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, publicKey, privateKey)
		require.NoError(t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(privateKey)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(flags.certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
		require.NoError(t, os.WriteFile(flags.keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
		return certDER
	}
	expected := writeKeyPair()
	config, err := flags.loadTLSConfig()
	require.NoError(t, err)
	requireExpectedCertificate := func() {
		actual, err := config.GetClientCertificate(&tls.CertificateRequestInfo{})
		require.NoError(t, err)
		require.Equal(t, expected, actual.Certificate[0])
	}
	requireExpectedCertificate()
	expected = writeKeyPair()
	requireExpectedCertificate()
	require.NoError(t, os.Truncate(flags.keyFile, 0)) // as in the middle of a rotation
	requireExpectedCertificate()
}
