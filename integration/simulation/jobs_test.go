package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/job"
)

// release holds the jobs that one version of a service registers. Each process sets the hooks from HasBefore and HasAfter.
type release []state.Definition

const (
	// storedJob is created through the Client, and run by the handler of the same name.
	storedJob = "stored"
	// extraTrigger is added and removed by deploys and admin commands.
	extraTrigger = "extra"
	// broadcastJob starts with Broadcast, which a deploy may turn off.
	broadcastJob = "broadcast"
	// primaryZone is the label value that some jobs select.
	primaryZone = "primary"
)

func generateRelease(r *rand.Rand) release {
	b := release{generateJob(r, "alpha")}
	if drawBool(r, 0.6) {
		b = append(b, generateJob(r, "beta"))
	}
	if drawBool(r, 0.5) {
		b = append(b, generateDependent(r, "child", "alpha"))
		if drawBool(r, 0.4) {
			b = append(b, generateDependent(r, "grandchild", "child"))
		}
	}
	return b
}

func generateDependent(r *rand.Rand, name, parent string) state.Definition {
	d := generateJob(r, name)
	d.Cron, d.Triggers, d.Spread, d.DependsOn = "", nil, 0, parent
	return d
}

// addPipelineSettings returns b with WaitFor, a pool and a broadcast job, each in some seeds.
func addPipelineSettings(r *rand.Rand, b release) release {
	if drawBool(r, 0.3) {
		b = append(b, generateJob(r, broadcastJob))
		b[len(b)-1].Broadcast = true
	}
	poolRate := pickOne(r, 0, 0, 0.5, 1)
	for i := range b {
		if b[i].WaitFor = b.pickWaitFor(r, &b[i]); drawBool(r, poolRate) {
			b[i].Pool = generatePool(r)
		}
		clearNonBroadcastSettings(&b[i])
	}
	return b
}

func (b release) pickWaitFor(r *rand.Rand, d *state.Definition) []string {
	switch {
	case d.Name == "grandchild" && drawBool(r, 0.3):
		return []string{"alpha"}
	case d.DependsOn != "" && d.Name != "beta" && b[1].Name == "beta" && drawBool(r, 0.6):
		return []string{"beta"}
	}
	return nil
}

func generatePool(r *rand.Rand) job.Pool {
	return job.Pool{Name: pickOne(r, "database", "database", "database", "api"), Limit: pickOne(r, 1, 2, 2, 3)}
}

// clearNonBroadcastSettings removes the settings that Broadcast rejects, if d has it.
func clearNonBroadcastSettings(d *state.Definition) {
	if d.Broadcast {
		d.Shards, d.ShardParams, d.Strategy, d.MaxConcurrent, d.MaxRecoveries, d.HasBefore, d.HasAfter = 1, "", "", 0, 0, false, false
	}
}

func generateJob(r *rand.Rand, name string) state.Definition {
	d := state.Definition{
		HasBefore: drawBool(r, 0.2), HasAfter: drawBool(r, 0.2),
		Name: name, Cron: generateCron(r), Shards: pickOne(r, 1, 2, 3, 4, 4),
		Misfire:  pickOne(r, job.MisfireCoalesce, job.MisfireAll, job.MisfireSkip),
		Delivery: pickOne(r, job.AtLeastOnce, job.AtLeastOnce, job.AtMostOnce),
		Retry:    pickOne(r, job.Retry{}, job.Retry{Max: 2, Backoff: 300 * time.Millisecond}),
		Timeout:  pickOne(r, 0, 0, 2*time.Second), MaxConcurrent: pickOne(r, 0, 0, 0, 1, 2), MaxRecoveries: pickOne(r, 0, 0, 1),
		MisfireThreshold: pickOne(r, 0, time.Second), Spread: pickOne(r, 0, 0, 0, time.Second),
		Strategy: pickOne(r, "", "", "", job.AvgAllocation, job.RoundRobin),
	}
	if drawBool(r, 0.15) {
		d.Selector = map[string]string{"zone": primaryZone}
	}
	if drawBool(r, 0.3) {
		d.Triggers = []job.Trigger{generateTrigger(r)}
	}
	return d
}

func generateCron(r *rand.Rand) string {
	return pickOne(r, "* * * * * ?", "0/2 * * * * ?", "1/2 * * * * ?", "0/3 * * * * ?", "1/3 * * * * ?", "2/5 * * * * ?")
}

func generateTrigger(r *rand.Rand) job.Trigger {
	if drawBool(r, 0.2) {
		return job.Trigger{Name: extraTrigger, At: time.Now().Add(pickDuration(r, -10*time.Second, 10*time.Second)).Truncate(time.Second)}
	}
	return job.Trigger{Name: extraTrigger, Every: pickOne(r, 2500*time.Millisecond, 4*time.Second, 7*time.Second)}
}

// deriveNext returns a release in which one job differs, and a description of the change.
func (b release) deriveNext(r *rand.Rand, usesFormat2 bool) (release, string) {
	next := slices.Clone(b)
	d := &next[pickOne(r, 0, r.IntN(len(next)))]
	if d.Name == "beta" && drawBool(r, 0.3) {
		d.DependsOn = pickOne(r, "alpha", "alpha", "")
		return next, "beta depends on " + d.DependsOn
	}
	if usesFormat2 && drawBool(r, 0.3) {
		d = &next[r.IntN(len(next))]
		d.Pool, d.WaitFor = pickOne(r, d.Pool, job.Pool{}, generatePool(r)), b.pickWaitFor(r, d)
		d.Broadcast = d.Name == broadcastJob && drawBool(r, 0.5)
		clearNonBroadcastSettings(d)
		return next, fmt.Sprintf("%s, pool %v, waits for %v, broadcast %t", d.Name, d.Pool, d.WaitFor, d.Broadcast)
	}
	text := d.Name
	for range pickOne(r, 1, 1, 2) {
		text += ", " + mutateDefinition(r, d)
	}
	clearNonBroadcastSettings(d)
	return next, text
}

func mutateDefinition(r *rand.Rand, d *state.Definition) string {
	switch kind := r.IntN(13); {
	case kind < 2:
		d.Cron = generateCron(r)
		return "cron " + d.Cron
	case kind == 2:
		d.Triggers = pickOne(r, nil, []job.Trigger{generateTrigger(r)})
		return fmt.Sprintf("%d more triggers", len(d.Triggers))
	case kind == 3:
		d.HasBefore = !d.HasBefore
		return fmt.Sprint("before hook ", d.HasBefore)
	case kind == 4:
		d.HasAfter = !d.HasAfter
		return fmt.Sprint("after hook ", d.HasAfter)
	case kind == 5:
		d.Param += "p"
		d.ShardParams = pickOne(r, "", "0="+d.Param)
		return "parameters " + d.Param
	case kind == 6:
		d.Misfire = (d.Misfire + 1) % 3
		d.Delivery = pickOne(r, d.Delivery, 1-d.Delivery)
		return fmt.Sprint("misfire ", d.Misfire, ", ", d.Delivery)
	case kind == 7:
		d.Selector = pickOne(r, nil, map[string]string{"zone": primaryZone})
		return fmt.Sprint("selector ", d.Selector)
	case d.Shards == 4:
		d.Shards = 7
	default:
		d.Shards = pickOne(r, 4, 1+(d.Shards+r.IntN(3))%4)
	}
	return fmt.Sprint(d.Shards, " shards")
}
