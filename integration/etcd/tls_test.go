package etcd

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/require"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/integration/internal/testcluster"
	"github.com/shardcron/shardcron/integration/internal/testutil"
)

func TestMutualTLS_RequiresCertificatesOnBothSides(t *testing.T) {
	t.Parallel()
	_, certFile, keyFile := testutil.NewSelfSignedCertificate(t, t.TempDir())
	tlsInfo := transport.TLSInfo{CertFile: certFile, TrustedCAFile: certFile, KeyFile: keyFile, ClientCertAuth: true}
	s := startServer(t, func(c *embed.Config) { c.ClientTLSInfo, c.ListenClientUrls[0].Scheme = tlsInfo, "https" })
	clientTLS, err := tlsInfo.ClientConfig()
	require.NoError(t, err)
	etcd := dialEtcd(t, clientv3.Config{Endpoints: s.Endpoints(), TLS: clientTLS})
	startWithoutCertificate := func(t *testing.T, rootCAs *x509.CertPool) *testcluster.Cluster {
		c := testcluster.New(t, etcd, shardcron.Config{Endpoints: s.Endpoints(), TLS: &tls.Config{RootCAs: rootCAs, MinVersion: tls.VersionTLS12}})
		c.StartNode()
		return c
	}

	t.Run("valid certificates", func(t *testing.T) {
		t.Parallel()
		exerciseCluster(t, etcd, shardcron.Config{Endpoints: s.Endpoints(), TLS: clientTLS}, 0)
	})
	t.Run("several endpoints", func(t *testing.T) {
		t.Parallel()
		client := testcluster.New(t, etcd, shardcron.Config{Endpoints: []string{s.Addr(), "https://" + s.Addr()}, TLS: clientTLS}).NewClient()
		_, err := client.Jobs(t.Context())
		require.NoError(t, err)
	})
	t.Run("untrusted server", func(t *testing.T) {
		t.Parallel()
		const cause = "certificate signed by unknown authority"
		c := startWithoutCertificate(t, x509.NewCertPool())
		c.WaitForLog("waiting for etcd", cause)
		_, err := c.NewClient().Jobs(t.Context())
		require.ErrorIs(t, err, shardcron.ErrUnavailable)
		require.ErrorContains(t, err, cause)
	})
	t.Run("no client certificate", func(t *testing.T) {
		t.Parallel()
		startWithoutCertificate(t, clientTLS.RootCAs).WaitForLog("waiting for etcd", "certificate")
	})
}
