package main

import (
	"context"
	"errors"
	"time"
)

const soakSampleCount = 120

// SoakResult measures one workload over a long time.
type SoakResult struct {
	Measurement Measurement `json:"Point"`
	Samples     []SoakSample
}

// SoakSample is the memory and database sizes at one time. NodeMB is for the largest node.
type SoakSample struct {
	Seconds, NodeMB, EtcdMB, DatabaseMB float64
}

func measureSoak(ctx context.Context, o options, workload Workload) SoakResult {
	s := SoakResult{Measurement: Measurement{Workload: workload}}
	s.Measurement.Failure = formatError(withCluster(ctx, o, workload, nodeCount, func(c *cluster) error {
		if err := c.warmUp("soak-" + workload.formatFileName()); err != nil {
			return err
		}
		sampleErrs := make(chan error)
		go func() { sampleErrs <- s.collectSamples(c, o.soakDuration) }()
		return errors.Join(c.measureWindow(&s.Measurement, int(o.soakDuration.Seconds())), <-sampleErrs)
	}))
	return s
}

func (s *SoakResult) collectSamples(c *cluster, duration time.Duration) error {
	startTime := time.Now()
	for i := 1; i <= soakSampleCount; i++ {
		if err := sleepUntil(c.ctx, startTime.Add(duration*time.Duration(i)/soakSampleCount)); err != nil {
			return err
		}
		traffic, err := c.readTraffic()
		if err != nil {
			return err
		}
		sample := SoakSample{Seconds: time.Since(startTime).Seconds(), EtcdMB: c.etcd.readMemoryMB(), DatabaseMB: traffic.DatabaseBytes / 1e6}
		for _, node := range c.nodes {
			sample.NodeMB = max(sample.NodeMB, node.readMemoryMB())
		}
		s.Samples = append(s.Samples, sample)
	}
	return nil
}

// getQuarterPeaks returns the peaks of one quarter of the soak, counted from 0.
func (s *SoakResult) getQuarterPeaks(q int) (peak SoakSample) {
	for _, sample := range s.Samples[q*len(s.Samples)/4 : (q+1)*len(s.Samples)/4] {
		peak.NodeMB = max(peak.NodeMB, sample.NodeMB)
		peak.EtcdMB = max(peak.EtcdMB, sample.EtcdMB)
		peak.DatabaseMB = max(peak.DatabaseMB, sample.DatabaseMB)
	}
	return peak
}
