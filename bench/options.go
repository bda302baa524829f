package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

type options struct {
	sections []section
	systems  []System
	// workload has zero Jobs unless -jobs is set.
	workload                          Workload
	nodeCount, seconds                int
	soakDuration, timeout             time.Duration
	memoryLimitMB                     float64
	outputDirectory, profileDirectory string
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "sections to run, with commas: rates, peers, lifecycle, features, overload, max-rate, growth, stored;\n"+
		"and only on request: task-rates, task-calls, task-backlog, task-burst")
	systems := flags.String("systems", "", "systems to run, with commas: shardcron, gocron-elector, gocron-locker, river, timers")
	flags.IntVar(&o.workload.Jobs, "jobs", 0, "run one workload of this many jobs; also sizes -only lifecycle, -only growth, -only stored, the task sections and -soak")
	flags.IntVar(&o.workload.Shards, "shards", 1, "with -jobs: shards of each job")
	flags.BoolVar(&o.workload.AtMostOnce, "at-most-once", false, "with -jobs: use AtMostOnce delivery")
	flags.StringVar((*string)(&o.workload.Feature), "feature", "", "run this feature alone: at its two sizes, or at that of -jobs")
	flags.IntVar(&o.nodeCount, "nodes", 10, "with -only growth and -jobs: the number of nodes")
	flags.IntVar(&o.seconds, "seconds", 6, "measured seconds of each workload")
	flags.DurationVar(&o.soakDuration, "soak", 0, "run the soak alone, for this long; its target requires 20m")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second, "time limit for a cluster to balance; doubled for each size in growth")
	flags.Float64Var(&o.memoryLimitMB, "memory", 0, "stop a workload whose nodes exceed this many MB in total (default half the machine's)")
	flags.StringVar(&o.outputDirectory, "out", "results", "write results.md, .json and .svg to this `directory`")
	flags.StringVar(&o.profileDirectory, "profiles", "", "write CPU and heap profiles of the nodes and etcd to this `directory`")
	_ = flags.Parse(args) // ExitOnError
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	case o.workload.Jobs < 0 || o.workload.Shards < 1 || o.nodeCount < 1 || o.seconds < 2 || o.timeout <= 0 || o.memoryLimitMB < 0:
		return o, errors.New("-jobs, -shards, -nodes, -timeout and -memory must be positive, and -seconds at least 2")
	case o.soakDuration != 0 && o.soakDuration < 2*time.Second:
		return o, errors.New("-soak must be at least 2s")
	case o.workload.Jobs == 0 && (o.workload.Shards > 1 || o.workload.AtMostOnce):
		return o, errors.New("-shards and -at-most-once need -jobs")
	}
	getFeature := func(w Workload) string { return string(w.Feature) }
	if features, err := selectByName("-feature", getFeature(o.workload), listFeatureWorkloads(), getFeature); err != nil {
		return o, err
	} else if o.workload.Feature != "" && features[0].Feature != o.workload.Feature {
		return o, fmt.Errorf("-feature %q: must name one feature", o.workload.Feature)
	}
	if o.systems, err = selectByName("-systems", *systems, listAllSystems(), func(s System) string { return string(s) }); err != nil {
		return o, err
	}
	o.workload.System = o.systems[0]
	if o.workload.Jobs > 0 && *systems != "" && len(o.systems) > 1 {
		return o, errors.New("with -jobs, -systems names one system")
	}
	if o.workload.System != systemShardcron && (o.workload.AtMostOnce || o.workload.Feature != "") {
		return o, errors.New("-at-most-once and -feature are for shardcron")
	}
	switch {
	case o.soakDuration > 0:
		o.sections = []section{{"soak", (*runner).runSoak}}
	case *only == "" && o.workload.Jobs > 0:
		o.sections = []section{{"workload", (*runner).runWorkload}}
	case *only == "" && o.workload.Feature != "":
		o.sections = []section{{"features", (*runner).runFeatures}}
	case *only == "":
		o.sections = listDefaultSections()
	default:
		o.sections, err = selectByName("-only", *only, append(listDefaultSections(), listTaskSections()...), func(s section) string { return s.name })
	}
	return o, err
}

// selectByName returns the choices named in the comma-separated list, or all of them if list is empty.
func selectByName[T any](flagName, list string, choices []T, getName func(T) string) (selected []T, err error) {
	if list == "" {
		return choices, nil
	}
	var names []string
	for _, item := range choices {
		names = append(names, getName(item))
	}
	for name := range strings.SplitSeq(list, ",") {
		index := slices.Index(names, strings.TrimSpace(name))
		if index < 0 {
			return nil, fmt.Errorf("%s %q: must be one of %s", flagName, name, strings.Join(names, ", "))
		}
		selected = append(selected, choices[index])
	}
	return selected, nil
}
