package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
)

// Machine is the hardware and software of a benchmark run.
type Machine struct {
	CPU      string
	Cores    int
	MemoryMB float64
	// FsyncMs is the median for a small append in the stores' directory.
	FsyncMs float64
	// BusyPercent is the CPU usage of other processes just before the run.
	BusyPercent float64
	Software    []string
}

func describeMachine() (Machine, error) {
	cpus, cpuErr := cpu.Info()
	busy, busyErr := cpu.Percent(500*time.Millisecond, false)
	memory, memoryErr := mem.VirtualMemory()
	fsync, fsyncErr := measureFsync()
	if err := errors.Join(cpuErr, busyErr, memoryErr, fsyncErr); err != nil {
		return Machine{}, err
	}
	m := Machine{
		Cores: runtime.NumCPU(), MemoryMB: float64(memory.Total) / 1e6,
		FsyncMs: toMilliseconds(fsync), BusyPercent: busy[0], Software: listVersions(),
	}
	if len(cpus) > 0 {
		m.CPU = cpus[0].ModelName
	}
	return m, nil
}

func listVersions() []string {
	versions := []string{fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)}
	names := map[string]string{
		"go.etcd.io/etcd/server/v3": "etcd", "github.com/go-co-op/gocron/v2": "gocron", "github.com/riverqueue/river": "River",
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if name := names[module.Path]; name != "" {
				versions = append(versions, name+" "+module.Version)
			}
		}
	}
	if out, err := newPostgresCommand(os.TempDir(), "postgres", "--version").Output(); err == nil {
		versions = append(versions, strings.TrimSpace(string(out)))
	}
	return versions
}

func measureFsync() (time.Duration, error) {
	file, err := os.CreateTemp("", "shardcron-bench-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	durations := make([]time.Duration, 51)
	for i := range durations {
		startTime := time.Now()
		_, err := file.Write(make([]byte, 4096))
		if err := errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		durations[i] = time.Since(startTime)
	}
	slices.Sort(durations)
	return durations[len(durations)/2], nil
}

func (m Machine) String() string {
	return fmt.Sprintf("%d cores of %s for everything (%.0f%% busy before the run), %.0f GB of memory, fsync in %.2f ms; %s",
		m.Cores, m.CPU, m.BusyPercent, m.MemoryMB/1000, m.FsyncMs, strings.Join(m.Software, ", "))
}
