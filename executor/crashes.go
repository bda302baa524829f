package executor

import (
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"time"

	"github.com/shardcron/shardcron/internal/state"
)

// isolationTimeout is how long a suspect keeps other suspects from starting on its node, so that one that never returns does
// not block them for ever.
const isolationTimeout = 30 * time.Second

// computeExecutableDigest identifies this build. It reads the executable, so it is called only for a quarantine.
var computeExecutableDigest = sync.OnceValue(func() string {
	path, _ := os.Executable()
	content, _ := os.ReadFile(path) // if that fails, only a resume or a new definition ends a quarantine
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(content))
})

func (w *worker) computeBuildID() string {
	return computeExecutableDigest() + w.Spec.Definition.Digest()
}

// quarantineIfGuilty quarantines a slot that has reached MaxRecoveries, and reports whether it has.
func (w *worker) quarantineIfGuilty(s *slot) bool {
	if s.state.Crashes.Discount(w.executor.store.ListSurvivors()); !s.state.Crashes.HasReachedLimit(w.Spec.Definition) {
		return false
	}
	w.executor.log.Error("the shard is quarantined until it is resumed or a new build runs it", "job", w.name, "shard", s.shard,
		"crashes", s.state.Crashes.Count)
	s.state.Crashes, w.needsCommit = state.Crashes{}, true
	s.state.Quarantine = state.Quarantine{Since: w.executor.host.config.Now().UnixMilli(), Build: w.computeBuildID()}
	return true
}

// endQuarantineIfDue ends a slot's quarantine after a resume, or under another build.
func (w *worker) endQuarantineIfDue(s *slot) {
	if q := s.state.Quarantine; q.Since != 0 && (w.Spec.ResumedQuarantines[s.shard] == q.Since || q.Build != w.computeBuildID()) {
		s.state.Quarantine, w.isDirty = state.Quarantine{}, true
	}
}

// isolation lets one suspect run at a time on a node, so that the next crash implicates only one shard.
type isolation struct {
	mu      sync.Mutex
	holder  *slot
	waiters map[*worker]bool
}

// tryAcquire makes s the holder, or else has its worker woken when the holder releases.
func (i *isolation) tryAcquire(w *worker, s *slot) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.holder == nil {
		i.holder = s
		return true
	}
	if i.waiters == nil {
		i.waiters = map[*worker]bool{}
	}
	i.waiters[w] = true
	return false
}

// release ends the isolation of s, if it is the holder. The caller may hold a worker's lock.
func (i *isolation) release(s *slot) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.holder != s {
		return
	}
	for w := range i.waiters {
		go w.wake()
	}
	i.holder, i.waiters = nil, nil
}
