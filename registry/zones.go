package registry

import (
	"fmt"
	"strings"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/schedule"
)

// publishZones adds the digests of a definition's time zones to the node's record, where operators can compare them.
func (s *Session) publishZones(definition *state.Definition) {
	const maxZoneCount = 500
	for _, trigger := range definition.AllTriggers() {
		if !strings.Contains(trigger.TimeZone, "/") { // UTC or a fixed offset
			continue
		}
		year := s.clock.Now().Year()
		for _, year := range []int{year, year + 1} {
			key := fmt.Sprint(trigger.TimeZone, " ", year)
			s.recordMu.Lock()
			isKnown := s.record.ZoneDigests[key] != "" || len(s.record.ZoneDigests) >= maxZoneCount
			s.recordMu.Unlock()
			if zone, err := schedule.LoadZone(trigger.TimeZone); !isKnown && err == nil {
				s.updateRecord(func(record *nodeRecord) {
					if record.ZoneDigests == nil {
						record.ZoneDigests = map[string]string{}
					}
					record.ZoneDigests[key] = state.ComputeZoneDigest(zone, year)
				})
			}
		}
	}
}
