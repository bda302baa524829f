package alert

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/shardcron/shardcron"
	"github.com/shardcron/shardcron/sharding/status"
)

const spaceTopic = "space"

// checkSpace returns a warning from half of the quota, and a fault from 80%. configuredQuota applies if etcd reports none.
func checkSpace(space shardcron.EtcdSpace, configuredQuota int64) []status.Finding {
	quota := cmp.Or(space.Quota, configuredQuota, status.DefaultQuota)
	percent := space.Size * 100 / quota
	if percent < 50 {
		return nil
	}
	finding := status.Finding{
		Severity: status.Warning, Topic: spaceTopic,
		Text:   fmt.Sprintf("etcd's database is at %d%% of its quota of %d MiB", percent, quota>>20),
		Advice: "Start etcd with " + status.CompactionFlags + " and run `etcdctl defrag`, or raise --quota-backend-bytes.",
	}
	if space.Quota == 0 && configuredQuota == 0 {
		finding.Text = fmt.Sprintf("etcd's database is at %d%% of the default quota of %d MiB (set EtcdQuota or --alert-etcd-quota if it differs)",
			percent, quota>>20)
	}
	if percent >= 80 {
		finding.Severity = status.Fault
	}
	return []status.Finding{finding}
}

// observeFindings processes the cluster's findings of one poll. Unless isSpaceKnown, spaceTopic does not recover.
func (t *tracker) observeFindings(now time.Time, findings []status.Finding, isSpaceKnown bool) {
	isListed := map[string]bool{}
	for _, finding := range findings {
		kind, topic := Warning, cmp.Or(finding.Topic, "cluster")
		if finding.Severity == status.Fault {
			kind = Critical
		}
		s := t.ensureSubject(subjectKey{Topic: topic})
		t.raiseAlert(now, s, kind, func() string { return strings.TrimSpace(strings.TrimSuffix(finding.Text, ".") + ". " + finding.Advice) })
		isListed[topic] = true
	}
	for key, s := range t.subjects {
		if key.Topic == spaceTopic && !isSpaceKnown {
			s.healthySince = time.Time{}
		} else if key.Topic != "" && key.Topic != pipelineTopic {
			if t.expireConditions(now, s); !isListed[key.Topic] {
				t.recordHealthy(now, s)
			}
		}
	}
}
