package alert

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
)

// storedState is the value of a watcher's key in etcd, as gzip-compressed JSON.
type storedState struct {
	// ChannelCount is the length of the writer's Config.Channels, to which the pending alerts' indexes refer.
	ChannelCount int        `json:"channel_count"`
	Subjects     []*subject `json:"subjects"`
}

const maxDecompressedBytes = 64 << 20

// encodeState returns at most maxBytes. It omits whole subjects that do not fit, inactive ones first. The next sender announces
// the conditions of those as new.
func (t *tracker) encodeState(maxBytes int) (value []byte, omittedCount int, err error) {
	var active, inactive []*subject
	for key, s := range t.subjects {
		switch {
		case key == subjectKey{}, s.isEmpty():
		case s.isActive():
			active = append(active, s)
		default:
			inactive = append(inactive, s)
		}
	}
	for _, subjects := range [][]*subject{active, inactive} {
		slices.SortFunc(subjects, func(a, b *subject) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Topic, b.Topic)) })
	}
	subjects := slices.Concat(active, inactive)
	for count := len(subjects); ; count = count * 3 / 4 {
		var buffer bytes.Buffer
		writer := gzip.NewWriter(&buffer)
		err := errors.Join(json.NewEncoder(writer).Encode(storedState{len(t.config.Channels), subjects[:count]}), writer.Close())
		if err != nil || buffer.Len() <= maxBytes || count == 0 {
			return buffer.Bytes(), len(subjects) - count, err
		}
	}
}

// decodeState replaces the stored subjects with those of value, which is nil if no state is stored. After an error there are none.
func (t *tracker) decodeState(value []byte) error {
	t.discardStoredSubjects()
	if value == nil {
		return nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(value))
	if err != nil {
		return err
	}
	var stored storedState
	if err := json.NewDecoder(io.LimitReader(reader, maxDecompressedBytes)).Decode(&stored); err != nil {
		return err
	}
	if slices.ContainsFunc(stored.Subjects, isMalformed) {
		return errors.New("an entry is null, or has neither a job nor a topic")
	}
	for _, s := range stored.Subjects {
		for _, p := range s.Pending {
			p.Resent = true // the previous sender may have stopped between sending it and storing that
			if stored.ChannelCount != len(t.config.Channels) {
				p.ChannelIndexes = t.listChannelIndexes()
			}
		}
		t.subjects[s.subjectKey] = s
	}
	t.hasWatermarks = true
	return nil
}

func isMalformed(s *subject) bool {
	return s == nil || s.subjectKey == subjectKey{} || slices.Contains(s.Pending, nil) ||
		slices.Contains(slices.Collect(maps.Values(s.Conditions)), nil)
}
