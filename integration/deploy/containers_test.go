//go:build linux

package deploy

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/server/v3/embed"
	"go.yaml.in/yaml/v3"

	"github.com/shardcron/shardcron/integration/internal/testutil"
)

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

type container struct {
	Image     string
	Args      []string
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

// readContainer returns the container of the first object in a manifest.
func readContainer(t *testing.T, name string) container {
	var workload struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(readDeployFile(t, "kubernetes/"+name+".yaml"), &workload))
	return workload.Spec.Template.Spec.Containers[0]
}

// startContainer runs the command with a manifest's arguments, and returns its metrics address. overrides replace those flags.
func startContainer(t *testing.T, name string, etcd *testutil.EtcdServer, overrides ...string) (p *process, metricsAddress string) {
	addresses := []string{"--endpoints", etcd.Endpoints()[0], "--metrics-listen=127.0.0.1:0"}
	p = startProcess(t, newShardcronCommand(t, slices.Concat(readContainer(t, name).Args, addresses, overrides)...))
	return p, p.waitForLog(`http://([\d.:]+)/metrics`)
}

func TestContainers_AnswerTheirProbes(t *testing.T) {
	t.Parallel()
	etcd := testutil.StartEtcd(t)
	_, agentAddress := startContainer(t, "agent", etcd, "--file", deployDirectory+"kubernetes/jobs.yaml")
	console, _ := startContainer(t, "console", etcd, "--listen=127.0.0.1:0")
	for name, address := range map[string]string{"agent": agentAddress, "console": console.waitForLog(`is at http://([\d.:]+)/`)} {
		c := readContainer(t, name)
		for _, path := range []string{c.Liveness.HTTPGet.Path, c.Readiness.HTTPGet.Path} {
			testutil.WaitUntil(t, name+" to answer "+path, func() bool {
				status, _ := getURL(t, "http://"+address+path)
				return status == http.StatusOK
			})
		}
	}
}

func TestEtcdContainer_HasValidFlags(t *testing.T) {
	t.Parallel()
	c := readContainer(t, "etcd")
	require.Contains(t, c.Image, ":v"+version.Cluster(version.Version)+".", "the flags are checked against this release of etcd")
	config, flags := embed.NewConfig(), flag.NewFlagSet("etcd", flag.ContinueOnError)
	config.AddFlags(flags)
	for i := range c.Args {
		c.Args[i] = strings.ReplaceAll(c.Args[i], "$(POD_NAME)", "shardcron-etcd-0")
	}
	require.NoError(t, flags.Parse(c.Args))
	require.Equal(t, "periodic 5m", config.AutoCompactionMode+" "+config.AutoCompactionRetention)
}

func TestSystemdUnit_IsValid(t *testing.T) {
	t.Parallel()
	unit := string(readDeployFile(t, "systemd/shardcron.service"))
	require.Contains(t, unit, "\nOOMPolicy=continue\n")
	path := filepath.Join(t.TempDir(), "shardcron.service")
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(unit, "/usr/local/bin/shardcron", newShardcronCommand(t).Path)), 0o644))
	output, err := newToolCommand(t, "systemd-analyze", "verify", path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NotContains(t, string(output), "shardcron.service", "an unknown setting is only a warning")
}
