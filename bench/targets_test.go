package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func newSustainedMeasurement(workload Workload, p99 float64) Measurement {
	return Measurement{Workload: workload, Due: 1000, Started: 1000, P99Ms: p99}
}

func TestEvaluateLateness_ComparesWithBestPeer(t *testing.T) {
	target := listLatenessTargets()[0]
	peers := []Measurement{
		newSustainedMeasurement(newWorkloadAtRate(systemTimers, 1000), 1), newSustainedMeasurement(newWorkloadAtRate(systemElector, 1000), 80),
		{Workload: newWorkloadAtRate(systemLocker, 1000), Failure: "did not start"},
		newSustainedMeasurement(newWorkloadAtRate(systemRiver, 1000), 40),
	}
	lossy := newSustainedMeasurement(target.workload, 1)
	lossy.Started = 998
	for name, c := range map[string]struct {
		measurement Measurement
		peers       []Measurement
		expected    Outcome
	}{
		"a quarter":                   {newSustainedMeasurement(target.workload, 10), peers, met},
		"over a quarter":              {newSustainedMeasurement(target.workload, 10.1), peers, missed},
		"low lateness with lost runs": {lossy, peers, missed},
		"a peer not measured":         {newSustainedMeasurement(target.workload, 1), peers[:3], notMeasured},
	} {
		r := Results{Measurements: append([]Measurement{c.measurement}, c.peers...)}
		require.Equal(t, c.expected, r.evaluateLateness(target).Outcome, name)
	}
}

func TestEvaluateTargets_RequiresMeasurements(t *testing.T) {
	for _, v := range new(Results).evaluateTargets() {
		require.Equal(t, notMeasured, v.Outcome, v.Target)
	}
	for _, v := range (&Results{Lifecycle: &LifecycleResult{Jobs: lifecycleJobCount, Failure: "did not start"}}).evaluateLifecycle() {
		require.Equal(t, missed, v.Outcome, v.Target)
	}
}

func TestEvaluateScaling_UsesLargestRatio(t *testing.T) {
	one, ten := Cost{1, 1, Traffic{BytesOut: 1e6}}, Cost{10, 10, Traffic{BytesOut: 10e6}}
	small, large := GrowthResult{ColdStart: one, Join: one, Crash: one}, GrowthResult{ColdStart: ten, Join: ten, Crash: ten}
	require.Equal(t, met, evaluateScaling("", small, large).Outcome, "linear")
	large.Crash.Etcd.BytesIn = 1e6
	require.Equal(t, missed, evaluateScaling("", small, large).Outcome, "11 times the traffic")
}

func TestEvaluateSoak_RejectsGrowth(t *testing.T) {
	for slope, expected := range map[float64]Outcome{0: met, 1: missed} {
		s := &SoakResult{Measurement: newSustainedMeasurement(newSoakWorkload(), 10)}
		s.Measurement.Seconds = int(targetSoakDuration.Seconds())
		for i := range soakSampleCount {
			s.Samples = append(s.Samples, SoakSample{NodeMB: 100, EtcdMB: 100, DatabaseMB: 100 + slope*float64(i)})
		}
		require.Equal(t, expected, (&Results{Soak: s}).evaluateSoak().Outcome, "slope %v", slope)
	}
}

func TestParseOptions_ErrorNamesFlag(t *testing.T) {
	for line, expected := range map[string]string{
		"-only rats": `-only "rats"`, "-systems quartz": `-systems "quartz"`, "-feature hook": `-feature "hook"`,
		"-shards 5": "need -jobs", "-systems river -jobs 5 -at-most-once": "for shardcron", "rates": "not a flag",
	} {
		_, err := parseOptions(strings.Fields(line))
		require.ErrorContains(t, err, expected, line)
	}
}
